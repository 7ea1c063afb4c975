"""A counter that is about ten times as fast as the estimator, and less exact.

It is only for dividing a turn among its blocks, when usage gives the size of the whole turn.
"""

from ctxview.domain.blocks import Block, fields_of
from ctxview.domain.calls import StoredCounts
from ctxview.domain.models import Generation
from ctxview.engine.tokens.counter import TokenCount, TokenCounter
from ctxview.engine.tokens.estimator import estimate, fitted_weights
from ctxview.engine.tokens.tokenizers import Tokenizer
from ctxview.util.json import byte_length

_SHORT = 8000  # A shorter text is counted by its size alone. A longer one is estimated from samples.
_SAMPLES, _SAMPLE_LENGTH = 8, 64
_BYTES_PER_TOKEN = {"v1": 3.3, "v2": 2.55}  # Fitted to the estimator on short blocks of Claude Code sessions.
# The tokens that the API's framing adds to each kind of plain block, less those of the block's JSON syntax.
_FRAMING = {"text": -7, "tool_use": 22, "tool_result": -5}


def _tokens_in(text: str, generation: Generation) -> int:
    if len(text) <= _SHORT:
        return round(byte_length(text) / _BYTES_PER_TOKEN[generation])
    step = len(text) // _SAMPLES
    sample = "".join(text[step * number : step * number + _SAMPLE_LENGTH] for number in range(_SAMPLES))
    return round(estimate(sample, fitted_weights()[generation].text) * len(text) / len(sample))


class RoughCounter(TokenCounter):
    def __init__(self, counted: StoredCounts) -> None:
        super().__init__(Tokenizer("estimate", _tokens_in), counted)

    def block(self, block: Block, generation: Generation) -> TokenCount:
        if self._counted.blocks:  # A redacted copy has the real sizes.
            return super().block(block, generation)
        if block.kind in _FRAMING and len(block.json) <= _SHORT and b'"source":' not in block.json:
            return TokenCount(len(block.json) / _BYTES_PER_TOKEN[generation] + _FRAMING[block.kind])
        if block.kind == "thinking" and (thinking := fields_of(block)[0]).medium == "text":
            return TokenCount(_tokens_in(thinking.text, generation))
        return super().block(block, generation)
