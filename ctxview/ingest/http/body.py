"""Decodes HTTP bodies from the forms in which logs store them: text, parsed JSON, base64 or compressed."""

import base64
import io
import re

import msgspec
from msgspec import Raw

from ctxview.ingest.streams import GZIP
from ctxview.util.errors import Malformed
from ctxview.util.json import BINARY, items_of, parse, top_level
from ctxview.util.limits import MAX_BODY_BYTES, megabytes

_IS_PLAIN = re.compile(rb'\s*(?:\{\s*["}]|\[\s*\{|event:|data:|: |\Z)')
_BODY_KEYS = ("string", "text", "value", "content")
_METADATA_KEYS = {"encoding", "kind", "type", "contentType", "raw_gzip", "file"}


def from_base64(text: str) -> bytes:
    try:
        return base64.b64decode(text)
    except ValueError as error:
        raise Malformed("the body is not valid base64") from error


def stored_body(stored: Raw | None) -> bytes:
    """Returns a body that is stored as a string or as JSON, with or without a recorder's wrapper object."""
    content = b"null" if stored is None else bytes(stored)
    if content.startswith(b'"'):
        return parse(content, str).encode()
    fields = top_level(content)
    if BINARY in fields:
        return from_base64(parse(fields[BINARY], str, BINARY))
    if "chunks" in fields:
        return b"\n\n".join(map(stored_body, items_of(fields["chunks"])))
    inner = fields.keys() - _METADATA_KEYS
    if len(inner) != 1 or not inner <= {*_BODY_KEYS}:
        return b"" if content == b"null" else content
    body = stored_body(fields[inner.pop()])
    meta = {name: msgspec.json.decode(raw) for name, raw in fields.items() if name in _METADATA_KEYS}
    is_base64 = "base64" in (meta.get("kind"), meta.get("encoding")) or meta.get("raw_gzip") is True
    return from_base64(body.decode("latin-1")) if is_base64 else body


def decompressed(body: bytes, content_encoding: str) -> bytes:
    """Decompresses a body if needed. Recorders keep the header even if they have decompressed the body."""
    encoding = "gzip" if body.startswith(GZIP) else content_encoding
    if not encoding or _IS_PLAIN.match(body):
        return body
    import urllib3

    response = urllib3.HTTPResponse(io.BytesIO(body), {"content-encoding": encoding}, preload_content=False)
    try:
        plain = response.read(MAX_BODY_BYTES + 1, decode_content=True)
    except urllib3.exceptions.HTTPError as error:
        raise Malformed(f"the {encoding[:20]} data is damaged") from error
    if len(plain) > MAX_BODY_BYTES:
        raise Malformed(f"the decompressed body is larger than {megabytes(MAX_BODY_BYTES)}")
    return plain
