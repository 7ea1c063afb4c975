"""Lists the items of every request in a recording, with their sizes.

Each request resends most of the one before it. So the items form a tree, in which a request is the path from
one node up to a root. A request adds nodes only for its new blocks, which are fitted to its reported growth.
"""

from __future__ import annotations

from collections import Counter
from collections.abc import Callable
from itertools import compress, count
from operator import ne
from typing import NamedTuple

from msgspec import Struct
from msgspec.structs import replace

from ctxview.claude.api.layout import lay_out
from ctxview.claude.api.pricing import BilledTokens
from ctxview.claude.claude_code.profile import SUMMARY_AGENT
from ctxview.domain.blocks import Block
from ctxview.domain.prompt import Prompt, Slot
from ctxview.domain.regions import UNRECORDED_SETUP
from ctxview.domain.request import MissingPart
from ctxview.engine.analysis import Analysis
from ctxview.engine.context.breakdown import ADDED_BY_API, ADDED_BY_CLIENT, SERVER_WORK, SETUP_NOT_RECORDED
from ctxview.engine.context.splitter import RegionSplitter, ToolCalls, as_summary
from ctxview.engine.cost.items import CostItem, ItemKind, Shares, items_in
from ctxview.engine.tokens.counter import TokenCount
from ctxview.engine.tokens.rough import RoughCounter
from ctxview.engine.tokens.sizes import SPLIT_ERROR, fit_to_total
from ctxview.engine.tokens.turn_sizes import TurnFit

_SENT_FOR_SUMMARY = (
    "A summary call sends the whole conversation, but its transcript has only the last messages."
)
ROOT = 0  # The node before the first item of every request.
Sized = tuple[CostItem, float]  # An item and its tokens.


class Node(Struct, gc=False):
    earlier: int
    item: CostItem
    tokens: float


class RequestContent(Struct, gc=False):
    """The items of one request in order: `before`, the path that ends at the node `last`, and `after`."""

    billed: BilledTokens
    before: list[Sized]  # The items that are not blocks, such as a system prompt that is not recorded.
    last: int
    after: list[Sized]
    reply: list[Sized] | None = None  # The items of its reply, if a later request contains them.


class Contents(NamedTuple):
    nodes: list[Node]  # A node always comes after its `earlier` node.
    requests: list[RequestContent | None]  # None if the call failed, has no size or is not needed.
    reread: set[CostItem]  # The tool results that repeat a file which the request already contains.

    def tokens_by_request(self, share_of: Callable[[CostItem], float]) -> list[float]:
        """Adds up a share of each item's tokens in every request."""
        totals = [0.0]
        for node in self.nodes[1:]:
            totals.append(totals[node.earlier] + node.tokens * share_of(node.item))
        return [
            totals[each.last] + sum(size * share_of(item) for item, size in (*each.before, *each.after))
            if each
            else 0.0
            for each in self.requests
        ]


def contents_of(analysis: Analysis) -> Contents:
    return _Builder(analysis).build()


class _Measured(NamedTuple):
    """A request as the requests that build on it need it. Each list has one entry for each slot."""

    prompt: Prompt
    fit: TurnFit
    shares: list[Shares]
    ends: list[int]  # The last node of each slot.
    conversation: int  # The index of the first call of its conversation.


class _Builder:
    def __init__(self, analysis: Analysis) -> None:
        self._analysis, self._counter = analysis, analysis.config.counter
        self._rough = RoughCounter(analysis.recording.counted)
        self._splitter = RegionSplitter(analysis.config.settings.regions or (), self._rough)
        self._tool_calls = ToolCalls()
        self._contents = Contents([Node(ROOT, CostItem("", ItemKind.OTHER, 0), 0)], [], set())
        self._shares: dict[tuple[object, ...], Shares] = {}
        self._extras: dict[tuple[str, int | None], CostItem] = {}
        self._reads: dict[tuple[str, int], list[tuple[int, Block]]] = {}  # By file and hash of the text.

    def build(self) -> Contents:
        calls, threads = self._analysis.calls, self._analysis.threads
        # A complete request can share its setup with another conversation's request.
        bases = [
            nearest if parent is None and not call.request.missing else parent
            for call, parent, nearest in zip(calls, threads.parents, threads.nearest, strict=True)
        ]
        waiting, measured, needed = Counter(bases), dict[int | None, _Measured](), self._needed(bases)
        for index, (result, base) in enumerate(zip(self._analysis.replay.results(), bases, strict=True)):
            waiting[base] -= 1
            latest = measured.get(base) if waiting[base] else measured.pop(base, None)
            if index in needed and (billed := result.billed_as_sent):
                latest = self._add(index, billed, latest)
            else:
                self._contents.requests.append(None)
            if latest and waiting[index]:
                measured[index] = latest
        return self._contents

    def _needed(self, bases: list[int | None]) -> set[int | None]:
        """Returns the calls in the period, those that contain their replies, and those that they build on."""
        selected, parents = set[int | None](self._analysis.selected), self._analysis.threads.parents
        needed = selected | {index for index, parent in enumerate(parents) if parent in selected}
        for index in reversed(range(len(bases))):
            if index in needed:
                needed.add(bases[index])
        return needed

    def _add(self, index: int, billed: BilledTokens, base: _Measured | None) -> _Measured:
        call, parent = self._analysis.calls[index], self._analysis.threads.parents[index]
        request, model = call.request, self._analysis.config.models[call.request.model]
        if request.missing is MissingPart.SETUP and not model.keeps_thinking:
            model = replace(model, keeps_thinking=True)  # Claude Code asks the API to keep all thinking.
        if base and base.prompt.request.missing is not request.missing:
            base = None
        prompt = lay_out(request, model, base.prompt if base else None)
        shared = _common_length(prompt.slots, base.prompt.slots) if base else 0
        conversation = base.conversation if base and parent is not None else index
        if request.missing or (call.usage and not call.usage.first_pass):
            fit = self._fit_incomplete(index, prompt, billed.total, base, shared)
            before, after = self._unrecorded(index, fit, base, conversation)
        else:
            before, after = self._framing(index, prompt)
            fit = self._fit_complete(prompt, billed.total - _tokens([*before, *after]), base, shared)
        shares = self._shares_of(index, prompt, base, shared)
        kept = min(shared, _common_length(fit.amounts, base.fit.amounts)) if base else 0
        ends = self._add_nodes(base.ends[:kept] if base else [], shares, fit.amounts)
        self._contents.requests.append(RequestContent(billed, before, ends[-1] if ends else ROOT, after))
        measured = _Measured(prompt, fit, shares, ends, conversation)
        if parent is not None:
            self._note_reply(index, parent, measured, shared)
        return measured

    def _fit_incomplete(
        self, index: int, prompt: Prompt, total: int, base: _Measured | None, shared: int
    ) -> TurnFit:
        slots, parent = prompt.slots, self._analysis.threads.parents[index]
        counts = (self._rough if shared else self._counter).slots(prompt, shared, len(slots))
        amounts = (base.fit.amounts[:shared] if base else []) + [each.tokens for each in counts]
        fit = TurnFit(slots, amounts, {at for at, each in enumerate(counts, shared) if each.hidden})
        turn = range(shared, len(slots))
        if base is None or parent is None or not shared:
            fit.start(range(len(slots)), total, base.fit.setup if base else None)
        elif base.prompt.model.tokenizer != prompt.model.tokenizer:  # Every text now has another size.
            sizes = map(TokenCount, [base.fit.setup, base.fit.unseen, *amounts])
            fit.setup, fit.unseen, *fit.amounts = fit_to_total(list(sizes), total)
        else:
            fit.setup, fit.unseen = base.fit.setup, base.fit.unseen
            growth = total - fit.setup - fit.unseen - sum(amounts[:shared])
            fit.grow(turn, growth, self._analysis.calls[parent].exact_output)
        return fit

    def _fit_complete(self, prompt: Prompt, total: float, base: _Measured | None, shared: int) -> TurnFit:
        slots, known = prompt.slots, base.fit.amounts[:shared] if base else []
        extends = base is not None and shared == len(base.prompt.slots) < len(slots)
        counts = (self._rough if extends else self._counter).slots(prompt, shared, len(slots))
        growth, counted = total - sum(known), sum(each.tokens for each in counts)
        same_sizes = base is not None and base.prompt.model.tokenizer == prompt.model.tokenizer
        if same_sizes and ((extends and growth > 0) or abs(growth - counted) <= SPLIT_ERROR * counted):
            return TurnFit(slots, known + fit_to_total(counts, growth), ())
        return TurnFit(slots, fit_to_total([*map(TokenCount, known), *counts], max(total, 0)), ())

    def _framing(self, index: int, prompt: Prompt) -> tuple[list[Sized], list[Sized]]:
        opening, closing = self._counter.opening(prompt).items(), self._counter.closing(prompt).items()
        return (
            [self._extra(name, ItemKind.SETUP, ADDED_BY_API, index, each.tokens) for name, each in opening],
            [self._extra(name, ItemKind.OTHER, ADDED_BY_API, index, each.tokens) for name, each in closing],
        )

    def _unrecorded(
        self, index: int, fit: TurnFit, base: _Measured | None, conversation: int
    ) -> tuple[list[Sized], list[Sized]]:
        """What the file leaves out has no known place. Only its growth counts as the end of the request."""
        call = self._analysis.calls[index]
        missing, tokens = call.request.missing, fit.setup + fit.unseen
        if call.agent.startswith(SUMMARY_AGENT):
            name = "The conversation, sent for a summary"
            return [self._extra(name, ItemKind.SUMMARY, _SENT_FOR_SUMMARY, index, tokens, conversation)], []
        if missing is not MissingPart.SETUP:
            name, about = ("Not in this file", missing.value) if missing else ("Server tools", SERVER_WORK)
            return [], [self._extra(name, ItemKind.OTHER, about, index, tokens, conversation)]
        setup = self._extra(
            UNRECORDED_SETUP.title, ItemKind.SETUP, SETUP_NOT_RECORDED, index, fit.setup, conversation
        )
        if not fit.unseen:
            return [setup], []
        added, _ = self._extra(
            "Added by Claude Code", ItemKind.OTHER, ADDED_BY_CLIENT, index, fit.unseen, conversation
        )
        added.tokens, old = max(added.tokens, fit.unseen), min(base.fit.unseen if base else 0, fit.unseen)
        return [setup, (added, old)], [(added, fit.unseen - old)]

    def _extra(
        self,
        name: str,
        kind: ItemKind,
        about: str,
        index: int,
        tokens: float,
        conversation: int | None = None,
    ) -> Sized:
        """Returns an item that is not a block. Each conversation has its own, if one is given."""
        if (name, conversation) not in self._extras:
            self._extras[name, conversation] = CostItem(name, kind, index, tokens, about=about)
        return self._extras[name, conversation], tokens

    def _shares_of(self, index: int, prompt: Prompt, base: _Measured | None, shared: int) -> list[Shares]:
        """Returns the items of each slot. A block that only moved is still the same item."""
        shares, moved = base.shares[:shared] if base else [], dict[Block, list[Shares]]()
        for slot, each in zip(base.prompt.slots[shared:], base.shares[shared:], strict=True) if base else ():
            moved.setdefault(slot.block, []).append(each)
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
        slot = prompt.slots[position]
        split = self._splitter.cut(slot, call, prompt.model.tokenizer)
        if (
            slot.steps[:2] == ("messages", 0)
            and self._analysis.calls[index].after_compaction
            and not position
        ):
            split = split._replace(pieces=as_summary(split.pieces))
        shares = items_in(split, slot, call, index)
        for item, _ in shares:
            if item.kind is ItemKind.TOOL_RESULT and item.file and not slot.block.has_image:
                self._note_read(item, prompt.slots, position)
        return shares

    def _note_read(self, item: CostItem, slots: list[Slot], position: int) -> None:
        earlier = self._reads.setdefault((item.file, hash(item.text())), [])
        if any(at < position and slots[at].block is block for at, block in earlier):
            self._contents.reread.add(item)
        earlier.append((position, slots[position].block))

    def _add_nodes(self, ends: list[int], shares: list[Shares], amounts: list[float]) -> list[int]:
        nodes, last = self._contents.nodes, ends[-1] if ends else ROOT
        for position in range(len(ends), len(shares)):
            for item, share in shares[position]:
                nodes.append(Node(last, item, amounts[position] * share))
                item.tokens, last = item.tokens or nodes[-1].tokens, len(nodes) - 1
            ends.append(last)
        return ends

    def _note_reply(self, index: int, parent: int, measured: _Measured, shared: int) -> None:
        earlier, slots = self._contents.requests[parent], measured.prompt.slots
        if earlier and not earlier.reply and index in self._analysis.threads.continuing:
            sent = self._analysis.calls[parent].request.message_count
            earlier.reply = [
                (item, measured.fit.amounts[position] * share)
                for position in range(shared, len(slots))
                if slots[position].role == "assistant"
                for item, share in measured.shares[position]
                if item.request == index or int(slots[position].steps[1]) >= sent
            ]


def _common_length(ours: list[Slot] | list[float], theirs: list[Slot] | list[float]) -> int:
    if ours[: len(theirs)] == theirs:  # This is the usual case, and it is much faster to test.
        return len(theirs)
    return next(compress(count(), map(ne, ours, theirs)), len(ours))


def _tokens(sized: list[Sized]) -> float:
    return sum(tokens for _, tokens in sized)
