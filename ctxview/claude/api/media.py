"""Measures images and PDFs for token counting. Their base64 data is never counted as text."""

import base64
import io
from bisect import bisect_left
from math import ceil
from typing import NamedTuple

from ctxview.domain.models import Generation

_PATCH = 28
_LIMITS = {"v1": (1568, 1568), "v2": (2576, 4784)}  # The longest edge in pixels, and the most tokens.
_SAMPLED_PAGES = 5  # Extracting text is slow, so a long PDF is estimated from a few pages.


class Pdf(NamedTuple):
    pages: int
    sample: list[str]


def _decoded(data: str) -> io.BytesIO:
    return io.BytesIO(base64.b64decode(data.rpartition(",")[2]))  # OpenAI-style data is a whole data: URL.


def image_size(data: str) -> tuple[int, int] | None:
    import imagesize

    try:
        width, height = imagesize.get(_decoded(data))
    except ValueError:
        return None
    return (width, height) if width > 0 and height > 0 else None


def image_tokens(width: int, height: int, generation: Generation) -> int:
    """Returns one token for each patch, after the API has shrunk the image to the largest size that fits."""
    max_edge, max_tokens = _LIMITS[generation]
    long, short = max(width, height), min(width, height)

    def patches(edge: int) -> int:
        return ceil(edge / _PATCH) * ceil(max(1, round(edge * short / long)) / _PATCH)

    edges = range(1, min(long, max_edge) + 1)
    return patches(bisect_left(edges, True, key=lambda edge: patches(edge) > max_tokens))


def read_pdf(data: str) -> Pdf | None:
    import logging

    import pypdf

    logging.getLogger("pypdf").setLevel(logging.CRITICAL)  # Its warnings would appear in the user's report.
    try:
        pages = pypdf.PdfReader(_decoded(data)).pages
        chosen = range(0, len(pages), ceil(len(pages) / _SAMPLED_PAGES))
        sample = [pages[index].extract_text().encode(errors="replace").decode() for index in chosen]
        return Pdf(len(pages), sample)
    except Exception:  # pypdf can raise almost any error on a damaged PDF. The size is then unknown.
        return None
