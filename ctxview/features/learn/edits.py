"""The edits that a user can make to a draft. An edit that is not possible raises an error that says why."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import count
from random import Random

from ctxview.claude.api.ttl import DEFAULT_TTL, marker_for
from ctxview.domain.prompt import TIERS
from ctxview.features.learn.block_specs import BlockSpec
from ctxview.features.learn.draft import Draft, DraftBlock, EditableText, Piece, rewritten
from ctxview.util.errors import CtxviewError
from ctxview.util.json import Json

TOOL_CHOICES = ("auto", "any", "none")


def _with_piece(draft: Draft, index: int, piece: Piece) -> Draft:
    return _with_pieces(draft, [*draft.pieces[:index], piece, *draft.pieces[index + 1 :]])


def _with_pieces(draft: Draft, pieces: Sequence[Piece]) -> Draft:
    if not any(piece.tier == "messages" and not piece.left_out for piece in pieces):
        raise CtxviewError("a request needs at least one message")
    return replace(draft, pieces=tuple(pieces))


def _with_param(draft: Draft, name: str, value: object) -> Draft:
    others = {key: each for key, each in draft.params.items() if key != name}
    return replace(draft, params=others if value is None else draft.params | {name: value})


def write(draft: Draft, index: int, edited: EditableText) -> Draft:
    return _with_piece(draft, index, rewritten(draft.pieces[index], edited))


def set_breakpoint(draft: Draft, index: int, on: bool) -> Draft:
    """A new breakpoint gets the TTL of the next one, because a longer TTL must not follow a shorter one."""
    piece = draft.pieces[index]
    if on and piece.left_out:
        raise CtxviewError(f"{piece.name} is left out, so it cannot have a breakpoint")
    later = [each.ttl for each in draft.pieces[index:] if each.ttl and not each.left_out]
    ttl = (later or draft.ttls[-1:] or [DEFAULT_TTL])[0]
    return _with_piece(draft, index, replace(piece, ttl=ttl if on else None))


def move_breakpoint(draft: Draft, index: int, to: int) -> Draft:
    ttl = _ttl_at(draft, index)
    return set_ttl(set_breakpoint(set_breakpoint(draft, index, False), to, True), to, ttl)


def set_ttl(draft: Draft, index: int, ttl: str) -> Draft:
    _ttl_at(draft, index)
    return _with_piece(draft, index, replace(draft.pieces[index], ttl=ttl))


def _ttl_at(draft: Draft, index: int) -> str:
    piece = draft.pieces[index]
    if piece.ttl is None:
        raise CtxviewError(f"{piece.name} has no breakpoint")
    return piece.ttl


def set_all_ttls(draft: Draft, ttl: str) -> Draft:
    if not draft.ttls:
        raise CtxviewError("the request has no breakpoint, so there is no TTL to change")
    draft = replace(draft, pieces=tuple(replace(each, ttl=each.ttl and ttl) for each in draft.pieces))
    return _with_param(draft, "cache_control", draft.automatic and marker_for(ttl)["cache_control"])


def automatic(draft: Draft, on: bool) -> Draft:
    marker = marker_for((draft.ttls or [DEFAULT_TTL])[-1])["cache_control"]
    return _with_param(draft, "cache_control", marker if on else None)


def move(draft: Draft, index: int, by: int) -> Draft:
    """Moves a piece one step up or down. Text can move between the system prompt and the messages."""
    pieces, piece, to = list(draft.pieces), draft.pieces[index], index + by
    if 0 <= to < len(pieces) and pieces[to].tier == piece.tier:
        pieces[index], pieces[to] = pieces[to], piece
        return _with_pieces(draft, pieces)
    role = {("system", 1): "user", ("messages", -1): "system"}.get((piece.tier, by))
    if role is None and not 0 <= to < len(pieces):
        raise CtxviewError(f"this block is already {'first' if by < 0 else 'last'}")
    if role is None:
        raise CtxviewError("this block cannot move further: the order is always tools, system, messages")
    if any(part.block.get("type") != "text" or part.role == "assistant" for part in piece.parts):
        raise CtxviewError("only the user's text can move into the system prompt")
    parts = tuple(DraftBlock(role, part.block) for part in piece.parts)
    return _with_piece(draft, index, replace(piece, tier=TIERS[TIERS.index(piece.tier) + by], parts=parts))


def leave_out(draft: Draft, index: int, out: bool) -> Draft:
    return _with_piece(draft, index, replace(draft.pieces[index], left_out=out))


def defer(draft: Draft, index: int, on: bool) -> Draft:
    piece = draft.pieces[index]
    if piece.tier != "tools":
        raise CtxviewError("only a tool can be deferred")

    def updated(tool: Json) -> Json:
        loaded = {name: value for name, value in tool.items() if name != "defer_loading"}
        return loaded | {"defer_loading": True} if on else loaded

    parts = tuple(part._replace(block=updated(part.block)) for part in piece.parts)
    return _with_piece(draft, index, replace(piece, parts=parts))


def add(draft: Draft, piece: Piece) -> Draft:
    """Adds the piece at the end of its tier."""
    if any(each.name == piece.name for each in draft.pieces):
        raise CtxviewError(f"two blocks are named {piece.name}")
    pieces = sorted([*draft.pieces, piece], key=lambda each: TIERS.index(each.tier))
    return replace(draft, pieces=tuple(pieces))


def unused_name(draft: Draft, base: str) -> str:
    taken = {piece.name for piece in draft.pieces}
    return next(name for n in count(1) if (name := base if n == 1 else f"{base}_{n}") not in taken)


def uniquely_named_piece(draft: Draft, spec: BlockSpec) -> Piece:
    return spec.renamed(unused_name(draft, spec.name)).piece()


def sort_tools(draft: Draft) -> Draft:
    return _with_tools(draft, sorted(_tools(draft), key=lambda tool: str(tool.parts[0].block.get("name"))))


def shuffle_tools(draft: Draft) -> Draft:
    """Shuffles the tools. Their current order is the seed, so a lesson gives the same result every time."""
    tools = _tools(draft)
    random, shuffled = Random(" ".join(tool.name for tool in tools)), list(tools)
    while [tool for tool in shuffled if not tool.left_out] == [tool for tool in tools if not tool.left_out]:
        random.shuffle(shuffled)
    return _with_tools(draft, shuffled)


def _tools(draft: Draft) -> list[Piece]:
    if sum(piece.tier == "tools" for piece in draft.in_use) < 2:
        raise CtxviewError("the request needs at least two tools to change their order")
    return [piece for piece in draft.pieces if piece.tier == "tools"]


def _with_tools(draft: Draft, tools: list[Piece]) -> Draft:
    """Reorders the tools. Breakpoints keep their positions, as in a program that marks its last tool."""
    reordered = (replace(new, ttl=old.ttl) for old, new in zip(draft.pieces, tools, strict=False))
    return _with_pieces(draft, [*reordered, *draft.pieces[len(tools) :]])


def use_model(draft: Draft, model: str) -> Draft:
    return _with_param(draft, "model", model)


def choose_tools(draft: Draft, choice: str) -> Draft:
    if not any(piece.tier == "tools" for piece in draft.in_use):
        raise CtxviewError("the request needs at least one tool to set tool_choice")
    return _with_param(draft, "tool_choice", None if choice == "auto" else {"type": choice})


def keep_alive(draft: Draft, on: bool) -> Draft:
    return replace(draft, keep_alive=on)
