"""What must hold for any two requests."""

import copy
import json
from pathlib import Path

from hypothesis import given
from hypothesis import strategies as st
from rich.cells import cell_len

from ctxview.engine.cache.field_edits import Edit
from ctxview.engine.diff.changes import EditedField
from ctxview.engine.diff.explain import diff_request
from ctxview.output.text import diff_rows, diff_sections
from ctxview.output.text.diff_excerpts import Passage, edited_text
from ctxview.util.json import path_of
from ctxview.util.text_diff import common_start, hunks
from tests.support.builders import analyse_files, dumps, mark, paired, request, result, text, tool, use

WORDS = st.text(
    st.sampled_from('ab 1\n\t"\\é망😀\u0301\u200b') | st.characters(codec="utf-8"), min_size=1, max_size=20
)
DATA = st.dictionaries(
    st.sampled_from(["a", "b", "type", "content", "cache_control"]),
    st.recursive(
        WORDS | st.integers(0, 9) | st.none(), lambda inner: st.lists(inner, max_size=2), max_leaves=3
    ),
    max_size=3,
)
TEXT = st.builds(text, WORDS)
TOOL = st.builds(lambda name, about, schema: tool(name, about, input_schema=schema), WORDS, WORDS, DATA)
CALL = st.builds(lambda call_id, name, data: use(call_id, name) | {"input": data}, WORDS, WORDS, DATA)
RESULT = st.builds(result, WORDS, WORDS | st.lists(TEXT, min_size=1, max_size=2))


def messages(role, blocks):
    content = WORDS | st.lists(blocks | blocks.map(mark), min_size=1, max_size=3)
    return st.fixed_dictionaries({"role": st.just(role), "content": content})


REQUESTS = st.builds(
    lambda said, **more: request(*said, **more),
    st.lists(messages("user", TEXT | RESULT) | messages("assistant", TEXT | CALL), min_size=1, max_size=4),
    tools=st.lists(TOOL, max_size=3),
    system=WORDS | st.lists(TEXT, max_size=2),
)


def strings(value, steps=(), is_data=False):
    """The place of every string that the model reads."""
    if isinstance(value, str):
        yield steps
    elif isinstance(value, list):
        for index, item in enumerate(value):
            yield from strings(item, (*steps, index), is_data)
    elif isinstance(value, dict):
        for name, item in value.items():
            if is_data or name not in ("type", "role", "model", "cache_control"):
                yield from strings(item, (*steps, name), is_data or name in ("input", "input_schema"))


@given(REQUESTS, st.data())
def test_a_one_byte_edit_is_found_at_its_path_and_offset(before, data):
    after = holder = copy.deepcopy(before)
    *steps, last = place = data.draw(st.sampled_from(list(strings(before))))
    for step in steps:
        holder = holder[step]
    old = holder[last].encode()
    offset = data.draw(st.integers(0, len(old) - 1))
    edits = [old[:offset] + bytes([byte]) + old[offset + 1 :] for byte in range(256) if byte != old[offset]]
    holder[last] = data.draw(
        st.sampled_from([new for new in edits if new.decode(errors="ignore").encode() == new])
    ).decode()
    answer = paired(before, after)
    assert (answer["cause"], answer["path"], answer["offset"]) == (
        f"{place[0]}_changed",
        path_of(place),
        offset,
    )


def respelled(value, dice):
    """Keys in another order, strings for blocks and blocks for strings, and other markers."""
    if isinstance(value, list):
        return [respelled(item, dice) for item in value]
    if not isinstance(value, dict):
        return value
    fields = {}
    for name, item in dice.sample(list(value.items()), len(value)):
        if name in ("content", "system") and dice.random() < 0.5:
            is_one_text = isinstance(item, list) and [block["type"] for block in item] == ["text"]
            item = item[0]["text"] if is_one_text else [text(item)] if isinstance(item, str) else item
        if name != "cache_control":
            fields[name] = item if name in ("input", "input_schema") else respelled(item, dice)
    return mark(fields) if "type" in fields and dice.random() < 0.3 else fields


@given(REQUESTS, st.randoms(use_true_random=False))
def test_serialising_a_request_again_never_diverges(body, dice):
    Path("a.json").write_text(json.dumps(body))
    written = json.dumps(
        respelled(body, dice), indent=dice.choice([None, 1, "\t"]), ensure_ascii=dice.random() < 0.5
    )
    Path("b.json").write_text(
        written, dice.choice(["utf-8", "utf-8-sig", "utf-16"]), newline=dice.choice(["\n", "\r\n"])
    )
    diff = diff_request(analyse_files(Path("a.json"), Path("b.json"))[1])
    assert (diff.requests.comparison.relation, diff.lost) == ("identical", 0)


PIECES = st.lists(
    st.sampled_from(["a", "b", "ab", " ", "\n", "\n\n", "one line\n", "x" * 70, "word " * 130]), max_size=14
)
TEXTS = st.builds(
    lambda one, other, shared: ("".join(shared + one + shared), "".join(shared + other + shared)),
    PIECES,
    PIECES,
    PIECES,
)


@given(TEXTS)
def test_the_hunks_turn_one_text_into_the_other(texts):
    before, after = texts
    found = list(hunks(before, after))
    rebuilt = before
    for old_start, old_end, new_start, new_end in reversed(found):
        assert before[old_start : old_start + 1] != after[new_start : new_start + 1]
        rebuilt = rebuilt[:old_start] + after[new_start:new_end] + rebuilt[old_end:]
    assert rebuilt == after
    assert [hunk.new_start for hunk in found[:1]] == [common_start(before, after)] * (before != after)


def opened(sections):
    for section in sections:
        yield from [section] if isinstance(section, Passage) or not section.opens else opened(section.opens())


@given(TEXTS.filter(lambda texts: texts[0] != texts[1]))
def test_with_every_fold_open_the_panes_hold_both_texts_whole(texts):
    edit = Edit.of("system", *texts)
    passages = list(opened(edited_text(edit, EditedField(edit, "system").text_changes())))
    for side, whole in zip(("left", "right"), texts, strict=True):
        shown = "".join(getattr(passage, side).source for passage in passages)
        assert shown.replace("∎", "").replace("·", " ") == whole


@st.composite
def rearranged(draw):
    """Two requests made of the same parts, some dropped, moved or repeated."""
    before, other = draw(REQUESTS), draw(REQUESTS)
    after = dict(
        before, **draw(st.sampled_from([{}, {"tool_choice": {"type": "any"}}, {"system": other["system"]}]))
    )
    for name in draw(st.sets(st.sampled_from(["tools", "messages"]))):
        pool = before[name] + other[name]
        after[name] = draw(st.lists(st.sampled_from(pool), max_size=5)) if pool else []
    return before, after


@given(rearranged(), st.sampled_from([20, 50, 77, 157]))
def test_the_view_opens_at_the_divergence_and_fits_its_width(pair, width):
    diff = diff_request(dumps(*pair)[1])
    divergence = diff.requests.comparison.divergence
    sections = list(diff_sections.differences(diff))
    stops = [section for section in sections if section.stop]
    assert [section.stop.edit for section in stops[:1]] == ([divergence.edit] if divergence else [])
    if divergence and divergence.edit.in_string:
        assert sum(len(row.marks) for row in diff_rows.rows_of(stops[0], width)) == 2
    for section in opened(sections):
        for row, _ in diff_rows.rows_of(section, width):
            assert cell_len(row.plain) <= width and not any(char < " " for char in row.plain)
