"""Chooses the window to show for a request: the user's, the client's or the model's."""

from ctxview.claude.api.model_table import table_id
from ctxview.claude.api.window import Window, model_window
from ctxview.claude.claude_code.profile import CLAUDE_CODE
from ctxview.claude.claude_code.window import SessionEvidence, claude_code_window
from ctxview.engine.analysis import CallView


def window_for(view: CallView, used: int) -> Window:
    call, config = view.call, view.analysis.config
    model = config.models[call.request.model]
    if call.client is CLAUDE_CODE:
        size = config.window or (model.window if config.models.sets_window(model.id) else None)
        window = claude_code_window(call, model, used, _evidence(view))
        window = Window(size, window.buffer, "user") if size else window
    else:
        window = model_window(call, model, used, config.window)
    return window._replace(buffer=min(window.buffer if config.buffer is None else config.buffer, window.size))


def _evidence(view: CallView) -> SessionEvidence:
    sizes = view.analysis.session_sizes[view.call.session, table_id(view.call.request.model)]
    compactions = sizes.compactions
    following = (tokens for index, tokens in compactions if index >= view.index)
    return SessionEvidence(sizes.largest, next(following, compactions[-1][1] if compactions else 0))
