"""Writes any recording in ctxview's own format. `ingest/readers/copies.py` reads it back."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, ClassVar

import msgspec

from ctxview.claude.api.ttl import LIFETIMES, marker_for
from ctxview.claude.claude_code.profile import AGENT_HEADER, CLAUDE_CODE, COMPACTED_HEADER
from ctxview.domain.blocks import Block
from ctxview.domain.calls import Call, Omission, PlannedCall
from ctxview.domain.request import Dialect, Group, Request, SentPath, messages_of
from ctxview.domain.usage import Usage
from ctxview.engine.analysis import Analysis, CallView
from ctxview.ingest.http.exchange import BETAS_HEADER, WORKSPACE_HEADER
from ctxview.ingest.readers.copies import REWRITTEN, CallExtras, GroupExtras
from ctxview.util.files import save_new
from ctxview.util.json import Json, top_level
from ctxview.util.secrets import without_keys

# After this many bytes, each line refers to an earlier one, to keep the copy small.
_FULL_LINES_BYTES = 10_000_000


class VerbatimValues:
    """Decides how each kind of value is written. This base class changes nothing, but leaves out API keys."""

    def text(self, text: str) -> str:
        return text

    def session(self, session: str) -> str:
        return session

    def model(self, model: str) -> str:
        return model

    def betas(self, betas: str) -> str:
        return betas

    def place(self, place: SentPath) -> SentPath:
        return place

    def envelope(self, value: Any, keeps_numbers: bool = False) -> Any:
        return value

    def params(self, params: Json) -> Json:
        return dict(without_keys(top_level(msgspec.json.encode(params))))


class RecordingCopy:
    KEY: ClassVar[str] = REWRITTEN

    def __init__(self, analysis: Analysis, values: VerbatimValues | None = None) -> None:
        self._analysis, self._values = analysis, values or VerbatimValues()
        self._blocks: dict[Block, Json] = {}
        self._sized: set[tuple[Block, str]] = set()

    def lines(self) -> Iterator[bytes]:
        written = 0
        for view in self._analysis:
            base = view.earlier if written > _FULL_LINES_BYTES else None
            line = msgspec.json.encode(self._line(view, base)) + b"\n"
            written += len(line)
            yield line

    def save(self, path: Path) -> None:
        save_new(path, self.lines())

    def _line(self, view: CallView, base: CallView | None) -> Json:
        call, request, values = view.call, view.call.request, self._values
        before = base.call.request if base else None
        keep, messages = _resent(before, request), messages_of(request.history)
        setup = {"tools": request.tools, "system": request.system}
        left_out = (before.tools, before.system) if before else ()
        body = {"model": values.model(request.model), **values.params(request.params)}
        body |= {
            name: self._content(each) for name, each in setup.items() if each.blocks and each not in left_out
        }
        body["messages"] = [self._message(message) for message in messages[keep:]]
        generation = view.prompt.model.tokenizer
        parts = [
            GroupExtras(same_as_base=True) if group in left_out else self._part(group, view, generation)
            for group in (*setup.values(), *messages[keep:])
        ]
        headers = {
            BETAS_HEADER: values.betas(call.betas),
            AGENT_HEADER: values.text(call.agent),
            WORKSPACE_HEADER: values.text(call.workspace),
        }
        extras = CallExtras(
            version=1,
            number=view.number,
            session=values.session(call.session),
            tokenizer=self._analysis.config.counter.name,
            generation=generation,
            parts=parts,
            base=base.number if base else None,
            keep=keep,
            gap=request.missing.name if request.missing else None,
            dialect=request.dialect and _without_user_names(request.dialect, body),
            claude_code=call.client is CLAUDE_CODE,
            batch_id=values.text(call.batch_id),
            planned=call.planned and self._planned(call.planned),
            activity=call.activity,
            omissions=[each for each in Omission if each in call.omissions],
        )
        line = {
            "time": call.time,
            "first_byte": call.first_byte,
            "headers": _without_empty(headers | {COMPACTED_HEADER: "true" * call.after_compaction}),
            "tags": {values.text(name): values.text(value) for name, value in call.tags},
            "conversation": values.text(call.conversation),
            "user": values.text(call.user),
            "platform": request.sent_to,
            "request": body,
            "usage": self._usage(call.usage),
            "response": values.envelope(_response(call)),
            self.KEY: extras,
        }
        return _without_empty(line)

    def _usage(self, usage: Usage | None) -> Any:
        return self._values.envelope(_without_empty(msgspec.to_builtins(usage) or {}), keeps_numbers=True)

    def _planned(self, planned: PlannedCall) -> PlannedCall:
        return msgspec.structs.replace(planned, usage=self._usage(planned.usage) or None)

    def _message(self, message: Group) -> Json:
        extras = message.extras
        if message.options:
            extras |= self._values.params(message.options.data)
        return {"role": message.role, "content": self._content(message), **extras}

    def _content(self, group: Group) -> Any:
        for block in group.blocks:
            if block not in self._blocks:
                self._blocks[block] = self._values.envelope(block.data)
        blocks, ttls = [self._blocks[block] for block in group.blocks], dict(group.markers)
        if group.shorthand:
            return blocks[0]["text"]
        return [block | _marker(ttls[n]) if n in ttls else block for n, block in enumerate(blocks)]

    def _part(self, group: Group, view: CallView, generation: str) -> GroupExtras:
        new = {n: block for n, block in enumerate(group.blocks) if (block, generation) not in self._sized}
        self._sized.update((block, generation) for block in new.values())
        return GroupExtras(
            {n: view.block_size(block) for n, block in new.items()},
            list(map(self._values.place, group.places)),
        )


def _resent(before: Request | None, request: Request) -> int:
    """Returns how many messages at the start of the two requests are the same."""
    ours, theirs = request.history, before.history if before else None
    while ours and theirs and ours is not theirs:
        ours, theirs = (ours.earlier, theirs) if ours.length > theirs.length else (ours, theirs.earlier)
    return ours.length if ours and theirs else 0


def _marker(ttl: str) -> Json:
    return marker_for(ttl if ttl in LIFETIMES else "invalid")


def _response(call: Call) -> Json:
    return _without_empty(
        {
            "id": call.reply_id,
            "model": call.served_by,
            "provider": call.provider,
            "error": call.failure and {"type": call.failure},
            "diagnostics": call.miss_reason and {"cache_miss_reason": {"type": call.miss_reason}},
            "context_management": call.applied_edits
            and {"applied_edits": [{"type": each} for each in call.applied_edits]},
        }
    )


def _without_user_names(dialect: Dialect, body: Json) -> Dialect:
    known = {*body, *(f"output_config.{name}" for name in ("effort", "textFormat"))}
    return dialect._replace(paths={name: path for name, path in dialect.paths.items() if name in known})


def _without_empty(fields: Json) -> Json:
    return {name: value for name, value in fields.items() if value or type(value) is int}
