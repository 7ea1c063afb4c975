"""Decides whether `ctxview.record` can wrap an object.

This module does not import the SDK, because the installed version may be too old for `sdk.py`.
"""

import logging

import httpx2


def warn_if_unsupported(client: object) -> bool:
    """Returns True, and says what to do instead, if the object cannot be wrapped."""
    # Some SDKs before 1.0 have middleware too, but their HTTP library does not accept our streams.
    if hasattr(client, "middleware") and isinstance(getattr(client, "base_url", None), httpx2.URL):
        return False
    if hasattr(client, "with_options") and type(client).__module__.partition(".")[0] == "anthropic":
        problem = "this version of the anthropic package is too old for ctxview.record. Upgrade it to 1.0"
    else:
        problem = f"ctxview.record cannot wrap a {type(client).__name__}. Pass it an anthropic client"
    logging.getLogger("ctxview").warning(
        "ctxview: nothing is recorded, because %s, or run your program with `ctxview record -- COMMAND`.",
        problem,
    )
    return True
