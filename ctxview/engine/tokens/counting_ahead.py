"""Counts blocks on a second core, while this process does other work that does not need their sizes yet."""

from collections.abc import Iterable
from contextlib import AbstractContextManager, nullcontext

from ctxview.claude.api.model_table import ModelTable
from ctxview.domain.blocks import Block
from ctxview.domain.models import Generation
from ctxview.domain.request import Group, History, Request
from ctxview.engine.tokens.counter import TokenCounter
from ctxview.util.fork import on_second_core
from ctxview.util.processes import has_second_core

MIN_BLOCKS_TO_FORK = 1000


def counting_ahead(
    counter: TokenCounter, models: ModelTable, requests: Iterable[Request]
) -> AbstractContextManager[None]:
    """Waits for the counts at the end of the `with` block, and gives them to the counter."""
    blocks = _distinct_blocks(models, requests) if has_second_core() else []
    if len(blocks) < MIN_BLOCKS_TO_FORK:
        return nullcontext()
    return on_second_core(
        lambda: [counter.block(*each) for each in blocks],
        lambda counts: counter.remember(zip(blocks, counts, strict=True)),
    )


def _distinct_blocks(models: ModelTable, requests: Iterable[Request]) -> list[tuple[Block, Generation]]:
    groups: dict[tuple[Group, Generation], None] = {}
    seen: set[tuple[History, Generation]] = set()
    for request in requests:
        generation, history = models[request.model].tokenizer, request.history
        groups[request.tools, generation] = groups[request.system, generation] = None
        while history and (history, generation) not in seen:
            seen.add((history, generation))
            groups[history.last, generation] = None
            history = history.earlier
    return list(dict.fromkeys((block, generation) for group, generation in groups for block in group.blocks))
