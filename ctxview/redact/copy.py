"""Writes the redacted copy of a recording, whatever its format, as ctxview's own."""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import islice
from random import Random
from typing import Any

import msgspec

from ctxview.analysis import Analysis
from ctxview.cache.divergence import compare
from ctxview.cache.engine import LIFETIMES
from ctxview.cache.forks import SUMMARY_STEM, instruction_in
from ctxview.diff.case import Case
from ctxview.diff.changes import Edited, outline
from ctxview.formats.exchange import AGENT, BETAS, COMPACTED, WORKSPACE
from ctxview.formats.redacted import Extras, Part
from ctxview.model.blocks import Block
from ctxview.model.calls import Call
from ctxview.model.request import Dialect, Group, Request, messages_of
from ctxview.model.values import Json
from ctxview.redact.filler import Filler
from ctxview.redact.landmarks import summary_words
from ctxview.redact.trees import Trees

_IN_FULL = 10_000_000  # Bytes. From there on a line refers to an earlier one, so the copy can be attached.
_MOST_EDITS = 50  # Of one request against another, and of one text.


class Redaction:
    def __init__(self, analysis: Analysis, dice: Random) -> None:
        self._analysis, self._dice = analysis, dice
        self._filler = Filler(dice)
        self._trees = Trees(self._filler)
        self._blocks: dict[Block, Json] = {}
        self._sized: set[tuple[Block, str]] = set()
        self._sessions: dict[str, str] = {}
        self.kept_keys = self._trees.spared_keys
        self._spare_summaries()
        for index in range(len(analysis.calls)):
            self._relate(index)

    def lines(self) -> Iterator[bytes]:
        written = 0
        for index, call in enumerate(self._analysis.calls):
            base = self._analysis.threads.earlier(index) if written > _IN_FULL else None
            line = msgspec.json.encode(self._line(index, call, base)) + b"\n"
            written += len(line)
            yield line

    def _spare_summaries(self) -> None:
        requests = [call.request for call in self._analysis.calls]
        messages = {message for request in requests for message in messages_of(request.history)}
        for block in {block for message in messages for block in message.blocks if block.kind == "text"}:
            text = block.data["text"]
            self._filler.spare(text, summary_words(text))
        for instruction in set(filter(None, map(instruction_in, requests))):
            if found := re.search(SUMMARY_STEM, instruction.data["text"], re.IGNORECASE):
                self._filler.spare(found.string, [found.span()])

    def _relate(self, index: int) -> None:
        analysis = self._analysis
        link = analysis.link(index)
        ties = (link, analysis.replay.turn(index).origin)
        for earlier, tie in {each.earlier: each.tie for each in ties if each}.items():
            prompts = analysis.prompt(earlier), analysis.prompt(index)
            comparison = link.comparison if link and link.earlier == earlier else compare(*prompts)
            case = Case(*prompts, comparison, tie)
            if divergence := comparison.divergence:
                self._trees.spare_keys(divergence.edit.steps)
                edited = (part for part in outline(case) if isinstance(part, Edited) and part.edit.in_string)
                spots = (
                    spot for part in islice(edited, _MOST_EDITS) for spot in islice(part.spots(), _MOST_EDITS)
                )
                for edit in (divergence.edit, *(spot.edit for spot in spots)):
                    if edit.in_string:
                        self._filler.relate(edit)

    def _line(self, index: int, call: Call, base: int | None) -> Json:
        request, trees, text = call.request, self._trees, self._filler.text
        before = None if base is None else self._analysis.calls[base].request
        keep, messages = _resent(before, request), messages_of(request.history)
        setup = {"tools": request.tools, "system": request.system}
        left_out = (before.tools, before.system) if before else ()
        body = {"model": trees.model(request.model), **trees.params(request.params)}
        body |= {
            name: self._content(each) for name, each in setup.items() if each.blocks and each not in left_out
        }
        body["messages"] = [self._message(message) for message in messages[keep:]]
        generation = self._analysis.prompt(index).model.tokenizer
        parts = [
            Part(is_the_bases=True) if group in left_out else self._part(group, index, generation)
            for group in (*setup.values(), *messages[keep:])
        ]
        headers = {BETAS: trees.betas(call.betas), AGENT: text(call.agent), WORKSPACE: text(call.workspace)}
        extras = Extras(
            version=1,
            number=index + 1,
            session=self._sessions.setdefault(call.session, self._dice.randbytes(4).hex()),
            tokenizer=self._analysis.tokenizer,
            generation=generation,
            parts=parts,
            base=None if base is None else base + 1,
            keep=keep,
            gap=request.gap.name if request.gap else None,
            dialect=request.dialect and _without_own_names(request.dialect, body),
            claude_code=call.claude_code,
            batch_id=text(call.batch_id),
        )
        line = {
            "time": call.time,
            "first_byte": call.first_byte,
            "headers": _filled(headers | {COMPACTED: "true" * call.after_compaction}),
            "request": body,
            "usage": trees.envelope(_filled(msgspec.to_builtins(call.usage) or {}), keeps_numbers=True),
            "response": trees.envelope(_response(call)),
            "redacted": extras,
        }
        return _filled(line)

    def _message(self, message: Group) -> Json:
        options = self._trees.params(message.options.data) if message.options else {}
        scope = {"clear_at": "next_user_message"} if message.turn_scoped else {}
        return {"role": message.role, "content": self._content(message), **options, **scope}

    def _content(self, group: Group) -> Any:
        for block in group.blocks:
            if block not in self._blocks:
                self._blocks[block] = self._trees.envelope(block.data)
        blocks, ttls = [self._blocks[block] for block in group.blocks], dict(group.markers)
        if group.shorthand:
            return blocks[0]["text"]
        return [block | _marker(ttls[n]) if n in ttls else block for n, block in enumerate(blocks)]

    def _part(self, group: Group, index: int, generation: str) -> Part:
        new = {n: block for n, block in enumerate(group.blocks) if (block, generation) not in self._sized}
        self._sized.update((block, generation) for block in new.values())
        return Part(
            {n: self._analysis.block_size(block, index) for n, block in new.items()},
            list(map(self._trees.place, group.places)),
        )


def _resent(before: Request | None, request: Request) -> int:
    """How many messages the two start with alike."""
    ours, theirs = request.history, before.history if before else None
    while ours and theirs and ours is not theirs:
        ours, theirs = (ours.earlier, theirs) if ours.length > theirs.length else (ours, theirs.earlier)
    return ours.length if ours and theirs else 0


def _marker(ttl: str) -> Json:
    named = {} if ttl == "5m" else {"ttl": ttl if ttl in LIFETIMES else "invalid"}
    return {"cache_control": {"type": "ephemeral"} | named}


def _response(call: Call) -> Json:
    return _filled(
        {
            "id": call.reply_id,
            "model": call.served_by,
            "error": call.failure and {"type": call.failure},
            "diagnostics": call.miss_reason and {"cache_miss_reason": {"type": call.miss_reason}},
            "context_management": call.applied_edits
            and {"applied_edits": [{"type": each} for each in call.applied_edits]},
        }
    )


def _without_own_names(dialect: Dialect, body: Json) -> Dialect:
    return dialect._replace(paths={name: path for name, path in dialect.paths.items() if name in body})


def _filled(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value or type(value) is int}
