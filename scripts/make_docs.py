"""Generates the reference pages from the code. The text above each page's marker is kept.

With --check, the script writes nothing, and exits 1 if a page is out of date.
"""

import ast
import inspect
import json
import sys
import textwrap
from collections.abc import Iterator
from functools import cache
from itertools import takewhile
from pathlib import Path
from typing import Any

import click
from msgspec import inspect as types
from textual.binding import Binding

from ctxview.domain.kinds import Kind
from ctxview.domain.models import Model
from ctxview.ingest.samples import SAMPLES
from ctxview.output.json import schema
from ctxview.settings import Settings
from ctxview.ui.cli.arguments import cli
from ctxview.ui.tui.app import CtxviewApp
from ctxview.ui.tui.learn.editor_screen import EDITING, VIEWING
from ctxview.ui.tui.learn.lesson_screen import LessonScreen
from ctxview.ui.tui.learn.sandbox_screen import SandboxScreen
from ctxview.ui.tui.screens.recording import KEY_OWNERS, RecordingScreen
from ctxview.ui.tui.screens.sessions import SessionListScreen

DOCS = Path(__file__).parent.parent / "docs"
MARKER = "<!-- From here on, scripts/make_docs.py writes this page. -->"
DOCUMENTS = (
    schema.ContextJson,
    schema.DiffJson,
    schema.ReportJson,
    schema.CostJson,
    schema.CheckJson,
    schema.PlanJson,
    schema.RowJson,
)
TOP = (*DOCUMENTS, Settings, Model)
_PLAIN = {
    types.IntType: "integer",
    types.FloatType: "number",
    types.StrType: "string",
    types.BoolType: "boolean",
    types.DateType: "date",
    types.DateTimeType: "time",
    types.NoneType: "null",
}


def table(titles: list[str], rows: list[list[str]]) -> str:
    return "\n".join(f"| {' | '.join(row)} |" for row in [titles, ["---"] * len(titles), *rows])


def commands() -> Iterator[str]:
    top = click.Context(cli, info_name="ctxview", terminal_width=108, help_option_names=["-h", "--help"])
    for ctx in (top, *(click.Context(each, top, name) for name, each in cli.commands.items())):
        yield f"## {ctx.command_path}"
        yield f"```text\n{ctx.get_help()}\n```"
    yield "## Samples"
    yield "Open a sample with `--sample NAME`. The text and usage in the samples are made up."
    yield table(["Name", "What it shows"], [[f"`{name}`", about] for name, about in SAMPLES.items()])


def keys() -> Iterator[str]:
    shared, app = [*EDITING, *VIEWING], CtxviewApp(RecordingScreen)
    screens = {
        "Everywhere": CtxviewApp.BINDINGS,
        "The list of sessions": SessionListScreen.BINDINGS,
        "A recording": [each for owner in (RecordingScreen, *KEY_OWNERS) for each in owner.BINDINGS],
        "Lessons and the sandbox": shared,
        "Only in a lesson": [each for each in LessonScreen.BINDINGS if each not in shared],
        "Only in the sandbox": [each for each in SandboxScreen.BINDINGS if each not in shared],
    }
    for title, bindings in screens.items():
        named = {each.tooltip: each for each in bindings if isinstance(each, Binding) and each.tooltip}
        rows = [[f"`{app.get_key_display(key)}`", action] for action, key in named.items()]
        yield f"### {title}"
        yield table(["Key", "Action"], rows)


def kinds() -> Iterator[str]:
    rows = [
        [
            f"`{kind.id}`",
            kind.spec.meaning,
            f"`{kind.spec.cause}`" if kind.spec.cause else "",
            f"[{kind.rule.id}](check.md#{kind.rule.id})" if kind.rule else "None: this is expected",
            f"`{kind.lesson}`" if kind.lesson else "",
        ]
        for kind in Kind
    ]
    yield "If a row has no cause, the cause depends on where the two requests diverge."
    yield table(["`kind`", "Meaning", "[`cause`](report.md#causes)", "`check` rule", "Lesson"], rows)


@cache
def meanings(cls: type) -> dict[str, str]:
    """Returns the comment beside or above each field, inherited fields first."""
    module = sys.modules[cls.__module__]
    source = inspect.getsource(module)
    (node,) = (each for each in ast.parse(source).body if getattr(each, "name", "") == cls.__name__)
    bases = (
        getattr(module, base.id) for base in node.bases if getattr(base, "id", "TypedDict") != "TypedDict"
    )
    found = {name: words for base in bases for name, words in meanings(base).items()}
    lines = source.splitlines()
    for field in (each for each in node.body if isinstance(each, ast.AnnAssign)):
        above = list(takewhile(lambda line: line.startswith("    # "), reversed(lines[: field.lineno - 1])))
        words = " ".join(
            line.partition("  # ")[2] for line in (*reversed(above), lines[field.lineno - 1])
        ).strip()
        if not words:
            sys.exit(f"{cls.__name__}.{field.target.id} needs a comment")
        found[field.target.id] = words
    return found


def title_of(cls: type) -> str:
    return cls.__name__.removesuffix("Json")


def type_name(kind: Any, linked: list[type]) -> str:
    """Returns the type as Markdown, and adds each class that it links to `linked`."""
    match kind:
        case types.StructType() | types.TypedDictType():
            linked += [kind.cls] * (kind.cls not in linked)
            return f"[{title_of(kind.cls)}](#{title_of(kind.cls).lower()})"
        case types.UnionType():
            return " or ".join(type_name(each, linked) for each in kind.types).replace(" or null", "?")
        case types.LiteralType():
            return " / ".join(f"`{value}`" for value in kind.values)
        case types.ListType() | types.FrozenSetType():
            return f"list of {type_name(kind.item_type, linked)}"
        case types.TupleType():
            return f"list of {len(kind.item_types)} {type_name(kind.item_types[0], linked)}s"
        case types.DictType():
            return "object"
    return _PLAIN[type(kind)]


def classes(*wanted: type, done: list[type]) -> Iterator[str]:
    """Yields the section of each class, followed by the sections of the classes that its fields use."""
    for cls in (each for each in wanted if each not in done):
        done.append(cls)
        fields, linked, rows = {each.name: each for each in types.type_info(cls).fields}, [], []
        sums = meanings(schema.SumsJson) if cls is not schema.SumsJson else {}
        has_sums = sums and sums.keys() <= meanings(cls).keys()
        for name, meaning in meanings(cls).items():
            if not (has_sums and name in sums):
                rows.append(
                    [f"`{name}`", type_name(fields[name].type, linked) + default_of(fields[name]), meaning]
                )
        yield f"{'##' if cls in TOP else '###'} {title_of(cls)}"
        if has_sums:
            yield f"This object also has the fields of {type_name(types.type_info(schema.SumsJson), linked)}."
        if cls.__doc__:
            yield "\n".join(textwrap.wrap(" ".join(cls.__doc__.split()), 120))
        yield table(["Field", "Type", "Meaning"], rows)
        yield from classes(*linked, done=done)


def default_of(field: types.Field) -> str:
    if not isinstance(field.default, int | float | str) or not field.default:
        return ""
    return f", by default `{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


def main() -> int:
    pages = {
        "commands.md": commands(),
        "app.md": keys(),
        "diff.md": kinds(),
        "json.md": classes(*DOCUMENTS, done=[]),
        "settings.md": classes(Settings, Model, done=[]),
    }
    stale = []
    for name, parts in pages.items():
        old = (DOCS / name).read_text("utf-8")
        new = "\n\n".join([old[: old.index(MARKER)] + MARKER, *parts]) + "\n"
        if new != old and "--check" in sys.argv:
            stale.append(name)
        elif new != old:
            (DOCS / name).write_text(new, "utf-8", newline="\n")
    if stale:
        print(f"These pages are out of date: {', '.join(stale)}.")
        print("To update them, run scripts/with-venv python scripts/make_docs.py")
    return int(bool(stale))


if __name__ == "__main__":
    sys.exit(main())
