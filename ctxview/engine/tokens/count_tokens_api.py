"""Calls Anthropic's count_tokens. This uploads the prompt, so it runs only with `--tokenizer api`."""

from __future__ import annotations

import hashlib
from contextlib import suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any

import msgspec
from msgspec.structs import replace

from ctxview.domain.prompt import Prompt
from ctxview.domain.request import Group, Request, messages_of
from ctxview.engine.tokens.sizes import KnownSize
from ctxview.util.errors import CtxviewError
from ctxview.util.json import Json

if TYPE_CHECKING:
    import anthropic

_COUNTED_PARAMS = ("tool_choice", "thinking", "output_config", "speed")
_BETA_PARAMS = ("context_management", "compaction")
_SHORTEST_MESSAGES = [{"role": "user", "content": "a"}]  # A request needs a message. This one is 1 token.


def _message(group: Group) -> Json:
    return {"role": group.role, "content": [block.data for block in group.blocks], **group.extras}


def _body(request: Request, betas: str, messages: list[Json] | None = None) -> Json:
    """Returns only the fields that count_tokens accepts, so fields such as `metadata` are not uploaded."""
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
        import platformdirs

        # Each count is saved in a file that is named by a hash, so the folder contains no prompt text.
        self._folder = platformdirs.user_cache_path("ctxview", appauthor=False) / "count_tokens"

    def total(self, request: Request, betas: str) -> int:
        return self._ask(_body(request, betas), betas)

    def tier_ends(self, prompt: Prompt, betas: str) -> list[KnownSize]:
        """Measures where the tools and the system prompt end. One call per block would be too many."""
        request, tools, system = prompt.request, len(prompt.tier("tools")), len(prompt.tier("system"))
        parts = {tools + system: request, tools: replace(request, system=Group("system"))}
        return [
            KnownSize(slots, self._ask(_body(part, betas, _SHORTEST_MESSAGES), betas) - 1)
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
        with suppress(OSError):  # The count is still valid if it cannot be saved.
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
        except TypeError as error:  # The SDK raises this when it finds no credentials.
            raise CtxviewError("--tokenizer api needs an API key; set ANTHROPIC_API_KEY") from error
        except anthropic.AnthropicError as error:
            raise CtxviewError(f"count_tokens failed: {error}") from error
        return answer.input_tokens
