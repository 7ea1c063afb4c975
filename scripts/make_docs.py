"""Writes the reference pages from the code: each is kept as it is down to its marker, and made from there on.

With --check it writes nothing, and exits 1 if a page is out of date.
"""

import ast
import inspect
import json
import sys
import textwrap
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import click
from msgspec import inspect as types
from textual.binding import Binding

from ctxview import shapes
from ctxview.cli.commands import cli
from ctxview.model.models import Model
from ctxview.sample_names import SAMPLES
from ctxview.settings import Settings
from ctxview.tui.advice_tab import AdviceList
from ctxview.tui.app import CtxviewApp
from ctxview.tui.bench_screen import EDITING, LOOKING
from ctxview.tui.diff_panes import DiffPanes
from ctxview.tui.diff_tab import DiffTab
from ctxview.tui.inspector import Inspector
from ctxview.tui.lesson_screen import LessonScreen
from ctxview.tui.picker import Picker
from ctxview.tui.sandbox_screen import SandboxScreen
from ctxview.tui.timeline_tab import TimelineTab

DOCS = Path(__file__).parent.parent / "docs"
MARKER = "<!-- From here on, scripts/make_docs.py writes this page. -->"
DOCUMENTS = (shapes.Context, shapes.Diff, shapes.Report, shapes.Check, shapes.Plan, shapes.Row)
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
    yield "Their text and usage are made up."
    yield table(["Name", "Shows"], [[f"`{name}`", about] for name, about in SAMPLES.items()])


def keys() -> Iterator[str]:
    shared, app = [*EDITING, *LOOKING], CtxviewApp(Inspector)
    screens = {
        "Everywhere": CtxviewApp.BINDINGS,
        "The list of sessions": Picker.BINDINGS,
        "A recording": [
            each
            for owner in (Inspector, DiffTab, DiffPanes, TimelineTab, AdviceList)
            for each in owner.BINDINGS
        ],
        "Lessons and the sandbox": shared,
        "Only in a lesson": [each for each in LessonScreen.BINDINGS if each not in shared],
        "Only in the sandbox": [each for each in SandboxScreen.BINDINGS if each not in shared],
    }
    for title, bindings in screens.items():
        named = {each.tooltip: each for each in bindings if isinstance(each, Binding) and each.tooltip}
        yield f"### {title}"
        yield table(["Key", "Does"], [[f"`{app.get_key_display(key)}`", does] for does, key in named.items()])


@cache
def meanings(cls: type) -> dict[tuple[str, ...], str]:
    """Of a class's fields, inherited ones first. A docstring covers the fields since the one before it."""
    module = sys.modules[cls.__module__]
    (node,) = (
        each
        for each in ast.parse(inspect.getsource(module)).body
        if getattr(each, "name", "") == cls.__name__
    )
    bases = (
        getattr(module, base.id) for base in node.bases if getattr(base, "id", "TypedDict") != "TypedDict"
    )
    found, waiting = {names: words for base in bases for names, words in meanings(base).items()}, []
    for each in node.body:
        if isinstance(each, ast.AnnAssign):
            waiting.append(each.target.id)
        elif isinstance(each, ast.Expr) and waiting:
            found[tuple(waiting)], waiting = " ".join(each.value.value.split()).removesuffix("."), []
    if waiting:
        sys.exit(f"{cls.__name__}.{waiting[0]} needs a docstring")
    return found


def type_name(kind: Any, met: list[type]) -> str:
    """The classes that it names join `met`."""
    match kind:
        case types.StructType() | types.TypedDictType():
            met += [kind.cls] * (kind.cls not in met)
            return f"[{kind.cls.__name__}](#{kind.cls.__name__.lower()})"
        case types.UnionType():
            return " or ".join(type_name(each, met) for each in kind.types).replace(" or null", "?")
        case types.LiteralType():
            return " / ".join(f"`{value}`" for value in kind.values)
        case types.ListType() | types.FrozenSetType():
            return f"list of {type_name(kind.item_type, met)}"
        case types.TupleType():
            return f"list of {len(kind.item_types)} {type_name(kind.item_types[0], met)}s"
        case types.DictType():
            return "object"
    return _PLAIN[type(kind)]


def classes(*wanted: type, done: list[type]) -> Iterator[str]:
    """Each, followed by those that it holds."""
    for cls in (each for each in wanted if each not in done):
        done.append(cls)
        fields, held, rows = {each.name: each for each in types.type_info(cls).fields}, [], []
        sums = meanings(shapes.Sums) if cls is not shapes.Sums else {}
        has_sums = sums and sums.keys() <= meanings(cls).keys()
        for names, meaning in meanings(cls).items():
            if not (has_sums and names in sums):
                kinds = [type_name(fields[name].type, held) + default_of(fields[name]) for name in names]
                listed = kinds[0] if len(set(kinds)) == 1 else "; ".join(kinds)
                rows.append([", ".join(f"`{name}`" for name in names), listed, meaning])
        yield f"{'##' if cls in TOP else '###'} {cls.__name__}"
        if has_sums:
            yield f"It has the fields of {type_name(types.type_info(shapes.Sums), held)}, and these."
        if cls.__doc__:
            yield "\n".join(textwrap.wrap(" ".join(cls.__doc__.split()), 120))
        yield table(["Field", "Type", "Meaning"], rows)
        yield from classes(*held, done=done)


def default_of(field: types.Field) -> str:
    if not isinstance(field.default, int | float | str) or not field.default:
        return ""
    return f", by default `{field.default if isinstance(field.default, str) else json.dumps(field.default)}`"


def main() -> int:
    pages = {
        "commands.md": commands(),
        "app.md": keys(),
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
        print(f"Out of date: {', '.join(stale)}. Run scripts/with-venv python scripts/make_docs.py")
    return int(bool(stale))


if __name__ == "__main__":
    sys.exit(main())
