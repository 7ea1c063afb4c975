"""The optional ctxview.yaml."""

from __future__ import annotations

from pathlib import Path
from typing import Literal

import msgspec
import yaml

from ctxview.context.rules import Rule
from ctxview.formats.documents import yaml_problem
from ctxview.model.errors import CtxviewError, Malformed
from ctxview.model.models import Model, load_yaml
from ctxview.model.values import Json, parse

FILE_NAME = "ctxview.yaml"


class Settings(msgspec.Struct, frozen=True, forbid_unknown_fields=True):
    version: Literal[1] = 1
    regions: list[Rule] | None = None
    models: dict[str, Json] | None = None


def load_settings(path: Path | None) -> Settings:
    """From `path`, or from the nearest ctxview.yaml in the working folder or above it."""
    candidates = (folder / FILE_NAME for folder in (Path.cwd(), *Path.cwd().parents))
    path = path or next((candidate for candidate in candidates if candidate.is_file()), None)
    if path is None:
        return Settings()
    try:
        settings = parse(msgspec.json.encode(load_yaml(path.read_bytes()) or {}), Settings)
        for name, fields in (settings.models or {}).items():
            parse(msgspec.json.encode(fields), Model, f"models.{name}")
    except OSError as error:
        raise CtxviewError(f"{path}: {(error.strerror or str(error)).lower()}") from error
    except yaml.YAMLError as error:
        line, problem = yaml_problem(error)
        raise CtxviewError(f"{path}: {f'line {line}: ' if line else ''}not valid YAML: {problem}") from error
    except Malformed as error:
        raise CtxviewError(f"{path}: {error}") from error
    return settings
