"""Builds the `Contents` of a recording. Calls that do not build on each other are handled separately."""

from __future__ import annotations

from collections import defaultdict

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
from ctxview.engine.cost.sizes import Fit, RequestStep, SizedRequest, SizedSlot, fit_complete, fit_incomplete
from ctxview.engine.tokens.rough import RoughCounter
from ctxview.util.lineage import built_in_order
from ctxview.util.processes import forked_map
from ctxview.util.shared_list import SharedList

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
        billed, threads = {index: self._billed_tokens(index) for index in family}, self._analysis.threads.ids
        for index, tokens in billed.items():
            if tokens and self._analysis.calls[index].after_compaction:
                self._smallest[threads[index]] = min(tokens, self._smallest.get(threads[index], tokens))

        def add(index: int, base: SizedRequest | None) -> SizedRequest | None:
            tokens = billed[index]
            return base if tokens is None else self._add(index, tokens, base)

        # Each `add` fills the contents. Its result is needed only by later calls, so it is not kept here.
        for _ in built_in_order(family, bases, add):
            pass
        return self._contents

    def _billed_tokens(self, index: int) -> int | None:
        """Returns the total of `CallResult.billed_as_sent`. If the call has usage, that needs no replay."""
        call = self._analysis.calls[index]
        if usage := call.cache_report or call.usage:
            return usage.prompt_tokens
        billed = None if call.failure else self._analysis.replay.result(index).billed_as_sent
        return billed.total if billed else None

    def _add(self, index: int, total: int, base: SizedRequest | None) -> SizedRequest:
        call = self._analysis.calls[index]
        request, model = call.request, self._analysis.config.models[call.request.model]
        if request.missing is MissingPart.SETUP and not model.keeps_thinking:
            model = replace(model, keeps_thinking=True)  # Claude Code asks the API to keep all thinking.
        base = base if base and base.call.request.missing is request.missing else None
        prompt = lay_out(request, model, base.prompt if base else None)
        step = RequestStep(prompt, base, prompt.slot_list.common(base.prompt.slot_list) if base else 0)
        if request.missing or (call.usage and not call.usage.first_pass):
            fit = fit_incomplete(step, total, self._counter, self._rough)
            before, after = self._unrecorded(index, fit, base.unseen if base else 0)
        else:
            before, after = self._framing(index, prompt)
            in_blocks = total - sum(tokens for _, tokens in (*before, *after))
            if in_blocks <= 0:  # The usage is too small for this framing, so it was not billed.
                before, after, in_blocks = [], [], total
            fit = fit_complete(step, in_blocks, self._counter, self._rough)
        slots = self._add_nodes(step, fit, self._shares_of(index, step))
        last = slots[prompt.length - 1].last_node if prompt.length else ROOT
        self._contents.requests[index] = RequestContent(before, last, after, [])
        self._note_reply(index, step, slots)
        return SizedRequest(call, prompt, slots, fit.setup, fit.unseen)

    def _framing(self, index: int, prompt: Prompt) -> _Extras:
        opening, closing = self._counter.opening(prompt).items(), self._counter.closing(prompt).items()
        return (
            [self._extra(name, ItemKind.SETUP, ADDED_BY_API, index, each.tokens) for name, each in opening],
            [self._extra(name, ItemKind.OTHER, ADDED_BY_API, index, each.tokens) for name, each in closing],
        )

    def _unrecorded(self, index: int, fit: Fit, unseen_before: float) -> _Extras:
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

    def _shares_of(self, index: int, step: RequestStep) -> list[Shares]:
        """Returns the items of each slot after the shared ones. A block that only moved is the same item."""
        prompt, base, shared = step.prompt, step.base, step.shared
        moved: dict[Block, list[Shares]] = {}
        if base:
            for at in range(shared, base.prompt.length):
                moved.setdefault(base.prompt.slot_list[at].block, []).append(base.slots[at].shares)
        shares = list[Shares]()
        for position, slot in enumerate(prompt.slot_list.between(shared, prompt.length), shared):
            call = self._tool_calls.behind(slot)
            key = (slot.block, slot.role, call, slot.steps if slot.tier == "messages" else ())
            if moved.get(slot.block):
                self._shares[key] = moved[slot.block].pop(0)
            elif key not in self._shares:
                self._shares[key] = self._new_items(index, prompt, position, call)
            shares.append(self._shares[key])
        return shares

    def _new_items(self, index: int, prompt: Prompt, position: int, call: Block | None) -> Shares:
        slots, slot = prompt.slot_list, prompt.slot_list[position]
        if label := self._splitter.label_of_whole(slot, call):
            shares = [(item_for(label, slot, call, index), 1.0)]
        else:
            split = self._splitter.cut_uncached(slot, call, prompt.model.tokenizer)
            if self._analysis.calls[index].after_compaction and not position:
                split = split._replace(pieces=as_summary(split.pieces))
            shares = items_in(split, slot, call, index)
        for item, _ in shares:
            if item.kind is ItemKind.TOOL_RESULT and item.file and not slot.block.has_image:
                reads = self._reads.setdefault((item.file, hash(item.text_in(slot))), [])
                item.is_reread = any(at < position and slots[at].block is block for at, block in reads)
                reads.append((position, slot.block))
        return shares

    def _add_nodes(self, step: RequestStep, fit: Fit, new_shares: list[Shares]) -> SharedList[SizedSlot]:
        """Adds nodes for the slots that are new or have a new size. Returns all the request's slots."""
        known = step.base.slots if step.base else SharedList[SizedSlot].of([])
        total, last = (known[fit.kept - 1].total, known[fit.kept - 1].last_node) if fit.kept else (0.0, ROOT)
        resized = [each.shares for each in step.shared_from(fit.kept)]
        nodes, added = self._contents.nodes, []
        for shares, tokens in zip(resized + new_shares, fit.amounts, strict=True):
            for item, share in shares:
                nodes.append(Node(last, item, tokens * share))
                item.tokens, last = item.tokens or tokens * share, len(nodes) - 1
            total += tokens
            added.append(SizedSlot(shares, tokens, total, last))
        return known.continued(fit.kept, added, step.prompt.slot_list.shared)

    def _note_reply(self, index: int, step: RequestStep, slots: SharedList[SizedSlot]) -> None:
        """The assistant's new blocks in a request are the reply to its parent."""
        threads, prompt = self._analysis.threads, step.prompt
        parent = threads.parents[index] if index in threads.continuing else None
        if parent is not None and (earlier := self._contents.requests.get(parent)) and not earlier.reply:
            sent, new = self._analysis.calls[parent].request.message_count, (step.shared, prompt.length)
            earlier.reply = [
                (item, sized.tokens * share)
                for slot, sized in zip(prompt.slot_list.between(*new), slots.between(*new), strict=True)
                if slot.role == "assistant"
                for item, share in sized.shares
                if item.request == index or int(slot.steps[1]) >= sent
            ]
