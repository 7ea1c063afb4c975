"""Loads and validates the optional settings file, ctxview.yaml."""

from __future__ import annotations

from collections.abc import Mapping
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Annotated, Literal

import msgspec

from ctxview.domain.models import Model
from ctxview.domain.regions import RegionRule
from ctxview.domain.rules import LEVELS, Level, Rule
from ctxview.util.errors import CtxviewError, Malformed, reason_of, unknown_name_error
from ctxview.util.json import Json, parse
from ctxview.util.options import FailOn

FILE_NAME = "ctxview.yaml"
_Fraction = Annotated[float, msgspec.Meta(ge=0, le=1)]
_NotNegative = Annotated[int, msgspec.Meta(ge=0)]


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: Literal[1] = 1  # The version of this file format.
    regions: list[RegionRule] | None = None  # Rules that assign parts of your own prompts to regions.
    # Models by id. Each adds a model, or overrides fields in the [table](../ctxview/claude/api/models.json).
    models: dict[str, Json] | None = None
    # The settings of [`ctxview check`](check.md). `--fail-on` and `--min-hit-rate` override them.
    check: CheckSettings | None = None


def load_settings(path: Path | None) -> Settings:
    """Reads `path`, or else the nearest ctxview.yaml in the working folder or above it."""
    candidates = (folder / FILE_NAME for folder in (Path.cwd(), *Path.cwd().parents))
    path = path or next((candidate for candidate in candidates if candidate.is_file()), None)
    if path is None:
        return Settings()
    from ctxview.util.yaml import NotYaml, yaml_as_json

    try:
        content = yaml_as_json(path.read_bytes())
        settings = Settings() if content == b"null" else parse(content, Settings)
        for name, fields in (settings.models or {}).items():
            parse(msgspec.json.encode(fields), Model, f"models.{name}")
    except OSError as error:
        raise CtxviewError(f"{path}: {reason_of(error)}") from error
    except NotYaml as error:
        place = f"line {error.line}: " if error.line else ""
        raise CtxviewError(f"{path}: {place}not valid YAML: {error}") from error
    except Malformed as error:
        raise CtxviewError(f"{path}: {error}") from error
    return settings


class Ignore(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    """A finding is ignored if it matches every field that you give."""

    rule: str | None = None  # The name of the rule, such as `volatile-value`.
    path: str | None = None  # A path in the request, and everything inside it. `*` matches anything.
    file: str | None = None  # A glob that matches the name of the file.

    def __post_init__(self) -> None:
        if not (self.rule or self.path or self.file):
            raise ValueError("give a rule, a path or a file to ignore")
        if self.rule:
            _check_name(self.rule)

    def covers(self, rule: Rule, path: str, file: str) -> bool:
        """Returns whether a finding matches. Brackets in `self.path` are literal, unlike in a glob."""
        place, name = (self.path or "*").replace("[", "[[]"), (self.file or "*").replace("\\", "/")
        return (
            self.rule in (None, rule.id)
            and any(fnmatchcase(path, place + inner) for inner in ("", ".*", "[[]*"))
            and any(fnmatchcase(file.replace("\\", "/"), above + name) for above in ("", "*/"))
        )


class CheckSettings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    fail_on: FailOn = "error"  # The check fails if a finding has this level or a more serious one.
    # [low-hit-rate](check.md#low-hit-rate) reports a hit rate below this value, which is from 0 to 1.
    min_hit_rate: _Fraction | None = None
    # [too-many-tools](check.md#too-many-tools) reports a request that loads more tools than this.
    max_tools: _NotNegative | None = None
    # [tools-too-large](check.md#tools-too-large) reports tools that take more than this share of the window.
    max_tool_share: _Fraction = 0.1
    # [thin-deferred-tool](check.md#thin-deferred-tool) reports a description with fewer tokens than this.
    min_description_tokens: _NotNegative = 5
    # [compaction-buffer](check.md#compaction-buffer) reports a window with fewer free tokens than this.
    compaction_buffer: _NotNegative = 33_000
    # Sets the level of a rule by name: `error`, `warning`, `note` or `off`. YAML's `false` also means `off`.
    rules: dict[str, str | bool] | None = None
    ignore: list[Ignore] | None = None  # The findings that are not reported.

    def __post_init__(self) -> None:
        for name, level in (self.rules or {}).items():
            _check_name(name)
            if level not in (*LEVELS, "off", False):
                raise ValueError(f"the level of {name} must be error, warning, note or off")

    def overridden(self, overrides: Mapping[str, object]) -> CheckSettings:
        given = {name: value for name, value in overrides.items() if value is not None}
        try:
            return msgspec.convert(msgspec.to_builtins(self) | given, CheckSettings)
        except msgspec.ValidationError as error:
            raise CtxviewError(str(error).replace("$.", "")) from error

    def level_of(self, rule: Rule) -> Level | None:
        """Returns the level of a rule, or None if the rule is turned off."""
        chosen = (self.rules or {}).get(rule.id, rule.level)
        return next((level for level in LEVELS if level == chosen), None)


def _check_name(name: str) -> None:
    names = [rule.id for rule in Rule]
    if name not in names:
        raise ValueError(unknown_name_error("rule", name, names))  # msgspec adds the path to a ValueError.
