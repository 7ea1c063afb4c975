"""HTTP bodies as logs keep them: text, a parsed tree, base64, compressed."""

from __future__ import annotations

import base64
import io
import re

import msgspec
from msgspec import Raw

from ctxview.formats.json_text import BINARY, items_of, top_level
from ctxview.formats.unpacking import GZIP
from ctxview.model.errors import Malformed
from ctxview.model.limits import MOST_BODY_BYTES, megabytes
from ctxview.model.values import parse

_IS_PLAIN = re.compile(rb'\s*(?:\{\s*["}]|\[\s*\{|event:|data:|: |\Z)')
_IN_WORDS = ("string", "text", "value", "content")
_ABOUT_THEM = {"encoding", "kind", "type", "contentType", "raw_gzip", "file"}


def from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError as error:
        raise Malformed("the body is not valid base64") from error


def stored_body(stored: Raw | None) -> bytes:
    """A string, a tree, or either in one of the wrappers that recorders put around them."""
    content = b"null" if stored is None else bytes(stored)
    if content.startswith(b'"'):
        return parse(content, str).encode()
    fields = top_level(content)
    if BINARY in fields:
        return from_base64(parse(fields[BINARY], str, BINARY))
    if "chunks" in fields:
        return b"\n\n".join(map(stored_body, items_of(fields["chunks"])))
    inner = fields.keys() - _ABOUT_THEM
    if len(inner) != 1 or not inner <= {*_IN_WORDS}:
        return b"" if content == b"null" else content
    body = stored_body(fields[inner.pop()])
    about = {name: msgspec.json.decode(raw) for name, raw in fields.items() if name in _ABOUT_THEM}
    is_base64 = "base64" in (about.get("kind"), about.get("encoding")) or about.get("raw_gzip") is True
    return from_base64(body.decode("latin-1")) if is_base64 else body


def decompressed(body: bytes, content_encoding: str) -> bytes:
    """Recorders keep the header whether or not they have unpacked the body, so the body decides."""
    encoding = "gzip" if body.startswith(GZIP) else content_encoding
    if not encoding or _IS_PLAIN.match(body):
        return body
    import urllib3

    response = urllib3.HTTPResponse(io.BytesIO(body), {"content-encoding": encoding}, preload_content=False)
    try:
        plain = response.read(MOST_BODY_BYTES + 1, decode_content=True)
    except urllib3.exceptions.HTTPError as error:
        raise Malformed(f"the {encoding[:20]} data is damaged") from error
    if len(plain) > MOST_BODY_BYTES:
        raise Malformed(f"the body unpacks to over {megabytes(MOST_BODY_BYTES)}")
    return plain
