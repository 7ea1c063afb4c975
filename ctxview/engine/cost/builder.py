"""Builds the `Contents` of a recording. Calls that do not build on each other are handled separately."""

from __future__ import annotations

from collections import Counter, defaultdict
from typing import NamedTuple

from msgspec.structs import replace

from ctxview.claude.api.layout import lay_out
from ctxview.claude.claude_code.profile import SUMMARY_AGENT
from ctxview.domain.blocks import Block
from ctxview.domain.calls import Skipped
from ctxview.domain.prompt import Prompt
from ctxview.domain.regions import UNRECORDED_SETUP
from ctxview.domain.request import MissingPart
from ctxview.engine.analysis import Analysis
from ctxview.engine.context.breakdown import ADDED_BY_API, ADDED_BY_CLIENT, SERVER_WORK, SETUP_NOT_RECORDED
from ctxview.engine.context.splitter import RegionSplitter, ToolCalls, as_summary
from ctxview.engine.cost.contents import ROOT, Contents, Node, RequestContent, Sized
from ctxview.engine.cost.items import CostItem, ItemKind, Shares, item_for, items_in
from ctxview.engine.cost.sizes import Fitted, RequestStep, common_length, fit_complete, fit_incomplete
from ctxview.engine.tokens.rough import RoughCounter
from ctxview.engine.tokens.turn_sizes import TurnFit
from ctxview.util.processes import forked_map

MIN_BYTES_TO_FORK = 8_000_000  # Less text than this is handled in the time that the workers take to start.
_SENT_FOR_SUMMARY = (
    "A summary call sends the whole conversation, but its transcript has only the last messages."
)
_EARLIER_HISTORY = (
    "A later request of this conversation is too small to hold all that the transcript leaves out here. "
    "The difference is usually history from before the start of the file."
)
_Extras = tuple[list[Sized], list[Sized]]  # The items before the blocks of a request, and after them.


def contents_of(analysis: Analysis) -> Contents:
    calls, threads, skipped = analysis.calls, analysis.threads, analysis.recording.skipped
    # A complete request can share its setup with the request of another conversation.
    bases = [
        nearest if parent is None and not call.request.missing else parent
        for call, parent, nearest in zip(calls, threads.parents, threads.nearest, strict=True)
    ]
    if not all(call.usage or call.failure for call in calls):
        analysis.replay.results()  # Otherwise every worker would replay the calls to get their sizes.

    def build(family: list[int]) -> tuple[Contents, list[Skipped]]:
        """Reading a transcript's text can find damage, which a worker must report back."""
        known = len(skipped)
        return _Builder(analysis).build(family, bases), skipped[known:]

    contents, is_large = Contents(), analysis.recording.distinct_bytes >= MIN_BYTES_TO_FORK
    families = _families(analysis, bases)
    for part, problems in (
        forked_map(build, families, analysis.replay.results) if is_large else map(build, families)
    ):
        contents.add(part)
        skipped.extend(each for each in problems if each not in skipped)
    return contents


def _families(analysis: Analysis, bases: list[int | None]) -> list[list[int]]:
    """Groups the calls that build on each other. A group with no call in the period is left out."""
    roots, families = dict[int | None, int](), defaultdict[int, list[int]](list)
    for index, base in enumerate(bases):
        roots[index] = roots.get(base, index)
        families[roots[index]].append(index)
    return [families[root] for root in dict.fromkeys(roots[index] for index in analysis.selected)]


class _Built(NamedTuple):
    """A request, as the requests that build on it need it. Each list has one entry for each slot."""

    fitted: Fitted
    shares: list[Shares]
    ends: list[int]  # The last node of each slot.


class _Builder:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._contents = analysis, Contents()
        self._counter, self._rough = analysis.config.counter, RoughCounter(analysis.recording.counted)
        self._splitter = RegionSplitter(analysis.config.settings.regions or (), self._rough)
        self._tool_calls = ToolCalls()
        self._shares: dict[tuple[object, ...], Shares] = {}
        self._extras: dict[str, CostItem] = {}
        self._reads: dict[tuple[str, int], list[tuple[int, Block]]] = {}  # By file and hash of the text.
        self._smallest: dict[int, int] = {}  # The size of each thread's smallest request after a compaction.

    def build(self, family: list[int], bases: list[int | None]) -> Contents:
        waiting, built = Counter(bases[index] for index in family), dict[int | None, _Built]()
        billed, threads = list(map(self._billed_tokens, family)), self._analysis.threads.ids
        for index, tokens in zip(family, billed, strict=True):
            if tokens and self._analysis.calls[index].after_compaction:
                self._smallest[threads[index]] = min(tokens, self._smallest.get(threads[index], tokens))
        for index, tokens in zip(family, billed, strict=True):
            waiting[base := bases[index]] -= 1
            latest = built.get(base) if waiting[base] else built.pop(base, None)
            if tokens is not None:
                latest = self._add(index, tokens, latest)
            if latest and waiting[index]:
                built[index] = latest
        return self._contents

    def _billed_tokens(self, index: int) -> int | None:
        """Returns the total of `CallResult.billed_as_sent`. If the call has usage, that needs no replay."""
        call = self._analysis.calls[index]
        if usage := call.cache_report or call.usage:
            return usage.prompt_tokens
        billed = None if call.failure else self._analysis.replay.result(index).billed_as_sent
        return billed.total if billed else None

    def _add(self, index: int, total: int, base: _Built | None) -> _Built:
        call = self._analysis.calls[index]
        request, model = call.request, self._analysis.config.models[call.request.model]
        if request.missing is MissingPart.SETUP and not model.keeps_thinking:
            model = replace(model, keeps_thinking=True)  # Claude Code asks the API to keep all thinking.
        base = base if base and base.fitted.call.request.missing is request.missing else None
        earlier = base.fitted if base else None
        prompt = lay_out(request, model, earlier.prompt if earlier else None)
        step = RequestStep(
            prompt, earlier, common_length(prompt.slots, earlier.prompt.slots) if earlier else 0
        )
        if request.missing or (call.usage and not call.usage.first_pass):
            fit = fit_incomplete(step, total, self._counter, self._rough)
            before, after = self._unrecorded(index, fit, earlier.fit.unseen if earlier else 0)
        else:
            before, after = self._framing(index, prompt)
            in_blocks = total - sum(tokens for _, tokens in (*before, *after))
            if in_blocks <= 0:  # The usage is too small for this framing, so it was not billed.
                before, after, in_blocks = [], [], total
            fit = fit_complete(step, in_blocks, self._counter, self._rough)
        shares = self._shares_of(index, step, base.shares if base else [])
        ends = base.ends[: common_length(fit.amounts, step.known)] if base else []
        self._add_nodes(ends, shares, fit.amounts)
        self._contents.requests[index] = RequestContent(before, ends[-1] if ends else ROOT, after, [])
        self._note_reply(index, step, shares, fit.amounts)
        return _Built(Fitted(call, prompt, fit), shares, ends)

    def _framing(self, index: int, prompt: Prompt) -> _Extras:
        opening, closing = self._counter.opening(prompt).items(), self._counter.closing(prompt).items()
        return (
            [self._extra(name, ItemKind.SETUP, ADDED_BY_API, index, each.tokens) for name, each in opening],
            [self._extra(name, ItemKind.OTHER, ADDED_BY_API, index, each.tokens) for name, each in closing],
        )

    def _unrecorded(self, index: int, fit: TurnFit, unseen_before: float) -> _Extras:
        call, whole = self._analysis.calls[index], fit.setup + fit.unseen
        if call.agent.startswith(SUMMARY_AGENT):
            name = "The conversation, sent for a summary"
            return [self._extra(name, ItemKind.SUMMARY, _SENT_FOR_SUMMARY, index, whole)], []
        if (missing := call.request.missing) is not MissingPart.SETUP:
            name, about = ("Not in this file", missing.value) if missing else ("Server tools", SERVER_WORK)
            return [], [self._extra(name, ItemKind.OTHER, about, index, whole)]
        title = UNRECORDED_SETUP.title + " (subagent)" * bool(call.agent)
        size = min(fit.setup, self._smallest.get(self._analysis.threads.ids[index], fit.setup))
        start = [self._extra(title, ItemKind.SETUP, SETUP_NOT_RECORDED, index, size)]
        if rest := fit.setup - size:
            start.append(self._extra("Earlier history", ItemKind.OTHER, _EARLIER_HISTORY, index, rest))
        if not fit.unseen:
            return start, []
        # This text has no known place. Only its growth counts as the end of the request, which is written.
        added, _ = self._extra("Added by Claude Code", ItemKind.OTHER, ADDED_BY_CLIENT, index, fit.unseen)
        added.tokens, old = max(added.tokens, fit.unseen), min(unseen_before, fit.unseen)
        return [*start, (added, old)], [(added, fit.unseen - old)]

    def _extra(self, name: str, kind: ItemKind, about: str, index: int, tokens: float) -> Sized:
        """Returns an item that is not a block."""
        if name not in self._extras:
            self._extras[name] = CostItem(name, kind, index, tokens, about=about)
        return self._extras[name], tokens

    def _shares_of(self, index: int, step: RequestStep, of_base: list[Shares]) -> list[Shares]:
        """Returns the items of each slot. A block that only moved is still the same item."""
        prompt, base, shared = step
        moved: dict[Block, list[Shares]] = defaultdict(list)
        for slot, each in zip(base.prompt.slots[shared:] if base else (), of_base[shared:], strict=True):
            moved[slot.block].append(each)
        shares = of_base[:shared]
        for position, slot in enumerate(prompt.slots[shared:], shared):
            call = self._tool_calls.behind(slot)
            key = (slot.block, slot.role, call, slot.steps if slot.tier == "messages" else ())
            if moved.get(slot.block):
                self._shares[key] = moved[slot.block].pop(0)
            elif key not in self._shares:
                self._shares[key] = self._new_items(index, prompt, position, call)
            shares.append(self._shares[key])
        return shares

    def _new_items(self, index: int, prompt: Prompt, position: int, call: Block | None) -> Shares:
        slots, slot = prompt.slots, prompt.slots[position]
        if label := self._splitter.label_of_whole(slot, call):
            shares = [(item_for(label, slot, call, index), 1.0)]
        else:
            split = self._splitter.cut(slot, call, prompt.model.tokenizer)
            if self._analysis.calls[index].after_compaction and not position:
                split = split._replace(pieces=as_summary(split.pieces))
            shares = items_in(split, slot, call, index)
        for item, _ in shares:
            if item.kind is ItemKind.TOOL_RESULT and item.file and not slot.block.has_image:
                reads = self._reads.setdefault((item.file, hash(item.text_in(slot))), [])
                item.is_reread = any(at < position and slots[at].block is block for at, block in reads)
                reads.append((position, slot.block))
        return shares

    def _add_nodes(self, ends: list[int], shares: list[Shares], amounts: list[float]) -> None:
        """Adds nodes for the slots that `ends` does not cover yet, and extends it."""
        nodes, last = self._contents.nodes, ends[-1] if ends else ROOT
        for position in range(len(ends), len(shares)):
            for item, share in shares[position]:
                nodes.append(Node(last, item, amounts[position] * share))
                item.tokens, last = item.tokens or nodes[-1].tokens, len(nodes) - 1
            ends.append(last)

    def _note_reply(self, index: int, step: RequestStep, shares: list[Shares], amounts: list[float]) -> None:
        """The assistant's new blocks in a request are the reply to its parent."""
        threads, slots = self._analysis.threads, step.prompt.slots
        parent = threads.parents[index] if index in threads.continuing else None
        if parent is not None and (earlier := self._contents.requests.get(parent)) and not earlier.reply:
            sent = self._analysis.calls[parent].request.message_count
            earlier.reply = [
                (item, amounts[position] * share)
                for position in range(step.shared, len(slots))
                if slots[position].role == "assistant"
                for item, share in shares[position]
                if item.request == index or int(slots[position].steps[1]) >= sent
            ]
