"""Asks Anthropic's count_tokens. This uploads the prompt, so it runs only under `--tokenizer api`."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
import platformdirs
from msgspec.structs import replace

from ctxview.model.errors import CtxviewError
from ctxview.model.prompt import Prompt
from ctxview.model.request import Group, Request, messages_of
from ctxview.model.values import Json
from ctxview.tokens.sizes import Anchor

if TYPE_CHECKING:
    import anthropic

_COUNTED_PARAMS = ("tool_choice", "thinking", "output_config", "speed")
_BETA_PARAMS = ("context_management", "compaction")
_SHORTEST_MESSAGES = [{"role": "user", "content": "a"}]  # One token: a request needs a message.


def _message(group: Group) -> Json:
    return {"role": group.role, "content": [block.data for block in group.blocks], **group.extras}


def _body(request: Request, betas: str, messages: list[Json] | None = None) -> Json:
    """Only the fields that count_tokens takes: `metadata` and the like stay on this machine."""
    allowed = _COUNTED_PARAMS + (_BETA_PARAMS if betas else ())
    body = {name: request.params[name] for name in allowed if name in request.params}
    for group in (request.tools, request.system):
        if group.blocks:
            body[group.role] = [block.data for block in group.blocks]
    return body | {
        "model": request.model,
        "messages": messages or list(map(_message, messages_of(request.history))),
    }


class ApiCounter:
    def __init__(self) -> None:
        # A file for each answer, named by a hash: the cache holds no prompt text.
        self._folder = platformdirs.user_cache_path("ctxview", appauthor=False) / "count_tokens"

    def total(self, request: Request, betas: str) -> int:
        return self._ask(_body(request, betas), betas)

    def tier_ends(self, prompt: Prompt, betas: str) -> list[Anchor]:
        """Where the tools and the system prompt end. A call for each block would mean hundreds."""
        request, tools, system = prompt.request, len(prompt.tier("tools")), len(prompt.tier("system"))
        parts = {tools + system: request, tools: replace(request, system=Group("system"))}
        return [
            Anchor(slots, self._ask(_body(part, betas, _SHORTEST_MESSAGES), betas) - 1)
            for slots, part in parts.items()
            if slots
        ]

    @cached_property
    def _client(self) -> anthropic.Anthropic:
        import anthropic

        return anthropic.Anthropic()

    def _ask(self, body: Json, betas: str) -> int:
        saved = self._folder / hashlib.sha256(msgspec.json.encode([body, betas])).hexdigest()
        with suppress(OSError, ValueError):
            return int(saved.read_text())
        tokens = self._call(body, betas)
        with suppress(OSError):  # The answer is good even if it cannot be kept.
            self._folder.mkdir(parents=True, exist_ok=True)
            saved.write_text(str(tokens))
        return tokens

    def _call(self, body: Json, betas: str) -> int:
        import anthropic

        rest: Any = {name: value for name, value in body.items() if name not in ("model", "messages")}
        try:
            answer = self._client.messages.count_tokens(
                model=body["model"],
                messages=body["messages"],
                extra_body=rest,
                extra_headers={"anthropic-beta": betas} if betas else None,
            )
        except TypeError as error:  # How the SDK says that it found no credentials.
            raise CtxviewError("--tokenizer api needs a key: set ANTHROPIC_API_KEY") from error
        except anthropic.AnthropicError as error:
            raise CtxviewError(f"count_tokens failed: {error}") from error
        return answer.input_tokens
