"""A trie of the prefixes that sessions have sent, to tell how many really share one."""

from __future__ import annotations

from collections.abc import Iterable, Iterator

import msgspec

from ctxview.cache.parameters import keyed_params
from ctxview.model.prompt import TIERS, Prompt


class Prefixes:
    def __init__(self, prompts: Iterable[tuple[str, Prompt]]) -> None:
        """Each prompt comes with its session. One that is incomplete tells nothing about prefixes."""
        self._nodes: dict[tuple[object, ...], int] = {}
        self._by_session: dict[str, set[int]] = {}
        for session, prompt in prompts:
            if prompt.request.gap is None:
                self._by_session.setdefault(session, set()).update(self._walk(prompt))

    @property
    def sessions(self) -> int:
        return len(self._by_session)

    def sessions_sharing(self, prompt: Prompt, slots: int) -> int:
        node = list(self._walk(prompt))[slots - 1]
        return sum(node in nodes for nodes in self._by_session.values())

    def _walk(self, prompt: Prompt) -> Iterator[int]:
        """The node that each slot ends at."""
        node = -1
        for tier in TIERS:
            node = self._child(node, msgspec.json.encode(keyed_params(prompt, tier), order="sorted"))
            for slot in prompt.tier(tier):
                node = self._child(node, slot.role, slot.block.key)
                yield node

    def _child(self, *edge: object) -> int:
        return self._nodes.setdefault(edge, len(self._nodes))
