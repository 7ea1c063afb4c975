"""The optional ctxview.yaml."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import msgspec

from ctxview.context.rules import Rule
from ctxview.formats.yaml_text import NotYaml, yaml_as_json
from ctxview.model.errors import CtxviewError, Malformed, reason_of
from ctxview.model.models import Model
from ctxview.model.values import Json, parse
from ctxview.rulebook import CheckSettings

FILE_NAME = "ctxview.yaml"


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: Literal[1] = 1
    """Of this format."""
    regions: list[Rule] | None = None
    """Names for the parts of your own prompts."""
    models: dict[str, Json] | None = None
    """By id: a new model, or fields to override in the [table](../ctxview/model/models.yaml)."""
    check: CheckSettings | None = None
    """For [`ctxview check`](rules.md). `--fail-on` and `--min-hit-rate` outrank it."""


def load_settings(path: Path | None) -> Settings:
    """From `path`, or from the nearest ctxview.yaml in the working folder or above it."""
    candidates = (folder / FILE_NAME for folder in (Path.cwd(), *Path.cwd().parents))
    path = path or next((candidate for candidate in candidates if candidate.is_file()), None)
    if path is None:
        return Settings()
    try:
        written = yaml_as_json(path.read_bytes())
        settings = Settings() if written == b"null" else parse(written, Settings)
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
