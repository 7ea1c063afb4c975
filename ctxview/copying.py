"""Writes a recording, whatever its format was, as ctxview's own. `formats/copies.py` reads it back."""

from __future__ import annotations

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from ctxview.analysis import Analysis
from ctxview.cache.engine import LIFETIMES
from ctxview.formats.copies import REWRITTEN, Extras, Part
from ctxview.formats.exchange import AGENT, BETAS, COMPACTED, WORKSPACE
from ctxview.formats.json_text import top_level
from ctxview.model.blocks import Block
from ctxview.model.calls import Call, Planned
from ctxview.model.errors import save_new
from ctxview.model.interning import marker_for
from ctxview.model.request import Dialect, Group, Place, Request, messages_of
from ctxview.model.usage import Usage
from ctxview.model.values import Json
from ctxview.recorder.lines import without_keys

_IN_FULL = 10_000_000  # Bytes. From there on a line refers to an earlier one, so the copy stays small.


class Verbatim:
    """How each kind of value is written: here as it is, but for keys."""

    def text(self, text: str) -> str:
        return text

    def session(self, session: str) -> str:
        return session

    def model(self, model: str) -> str:
        return model

    def betas(self, betas: str) -> str:
        return betas

    def place(self, place: Place) -> Place:
        return place

    def envelope(self, value: Any, keeps_numbers: bool = False) -> Any:
        return value

    def params(self, params: Json) -> Json:
        return dict(without_keys(top_level(msgspec.json.encode(params))))


class Copy:
    KEY: ClassVar[str] = REWRITTEN

    def __init__(self, analysis: Analysis, pen: Verbatim | None = None) -> None:
        self._analysis, self._pen = analysis, pen or Verbatim()
        self._blocks: dict[Block, Json] = {}
        self._sized: set[tuple[Block, str]] = set()

    def lines(self) -> Iterator[bytes]:
        written = 0
        for index, call in enumerate(self._analysis.calls):
            base = self._analysis.threads.earlier(index) if written > _IN_FULL else None
            line = msgspec.json.encode(self._line(index, call, base)) + b"\n"
            written += len(line)
            yield line

    def save(self, path: Path) -> None:
        save_new(path, self.lines())

    def _line(self, index: int, call: Call, base: int | None) -> Json:
        request, pen = call.request, self._pen
        before = None if base is None else self._analysis.calls[base].request
        keep, messages = _resent(before, request), messages_of(request.history)
        setup = {"tools": request.tools, "system": request.system}
        left_out = (before.tools, before.system) if before else ()
        body = {"model": pen.model(request.model), **pen.params(request.params)}
        body |= {
            name: self._content(each) for name, each in setup.items() if each.blocks and each not in left_out
        }
        body["messages"] = [self._message(message) for message in messages[keep:]]
        generation = self._analysis.prompt(index).model.tokenizer
        parts = [
            Part(is_the_bases=True) if group in left_out else self._part(group, index, generation)
            for group in (*setup.values(), *messages[keep:])
        ]
        headers = {
            BETAS: pen.betas(call.betas),
            AGENT: pen.text(call.agent),
            WORKSPACE: pen.text(call.workspace),
        }
        extras = Extras(
            version=1,
            number=index + 1,
            session=pen.session(call.session),
            tokenizer=self._analysis.tokenizer,
            generation=generation,
            parts=parts,
            base=None if base is None else base + 1,
            keep=keep,
            gap=request.gap.name if request.gap else None,
            dialect=request.dialect and _without_own_names(request.dialect, body),
            claude_code=call.claude_code,
            batch_id=pen.text(call.batch_id),
            planned=call.planned and self._planned(call.planned),
        )
        line = {
            "time": call.time,
            "first_byte": call.first_byte,
            "headers": _filled(headers | {COMPACTED: "true" * call.after_compaction}),
            "request": body,
            "usage": self._usage(call.usage),
            "response": pen.envelope(_response(call)),
            self.KEY: extras,
        }
        return _filled(line)

    def _usage(self, usage: Usage | None) -> Any:
        return self._pen.envelope(_filled(msgspec.to_builtins(usage) or {}), keeps_numbers=True)

    def _planned(self, planned: Planned) -> Planned:
        return msgspec.structs.replace(planned, usage=self._usage(planned.usage) or None)

    def _message(self, message: Group) -> Json:
        extras = message.extras
        if message.options:
            extras |= self._pen.params(message.options.data)
        return {"role": message.role, "content": self._content(message), **extras}

    def _content(self, group: Group) -> Any:
        for block in group.blocks:
            if block not in self._blocks:
                self._blocks[block] = self._pen.envelope(block.data)
        blocks, ttls = [self._blocks[block] for block in group.blocks], dict(group.markers)
        if group.shorthand:
            return blocks[0]["text"]
        return [block | _marker(ttls[n]) if n in ttls else block for n, block in enumerate(blocks)]

    def _part(self, group: Group, index: int, generation: str) -> Part:
        new = {n: block for n, block in enumerate(group.blocks) if (block, generation) not in self._sized}
        self._sized.update((block, generation) for block in new.values())
        return Part(
            {n: self._analysis.block_size(block, index) for n, block in new.items()},
            list(map(self._pen.place, group.places)),
        )


def _resent(before: Request | None, request: Request) -> int:
    """How many messages the two start with alike."""
    ours, theirs = request.history, before.history if before else None
    while ours and theirs and ours is not theirs:
        ours, theirs = (ours.earlier, theirs) if ours.length > theirs.length else (ours, theirs.earlier)
    return ours.length if ours and theirs else 0


def _marker(ttl: str) -> Json:
    return marker_for(ttl if ttl in LIFETIMES else "invalid")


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
