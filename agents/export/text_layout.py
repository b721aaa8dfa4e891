"""Measuring and wrapping the flowchart's text, whose font is the viewer's choice."""

import textwrap
import unicodedata
from functools import lru_cache

FONT_SIZE = 12  # CSS pixels, or 9 points
NARROW, WIDE = frozenset(" !'(),-./:;I[]fijlrt|"), frozenset("%&@MWmw")


def measure_text(text: str) -> float:
    """Return an estimate of the width of `text` in pixels, which covers Arial and the wider DejaVu Sans."""
    return FONT_SIZE * sum(map(_measure_character, text))


@lru_cache(maxsize=4096)
def wrap_text(text: str, width: float) -> list[str]:
    """Return the lines of `text`, each at most `width` pixels wide unless it is one character."""
    for length in range(min(len(text), int(width / measure_text(" "))), 1, -1):
        if all(measure_text(line) <= width for line in textwrap.wrap(text, length)):
            return textwrap.wrap(text, length)
    return list(text)


def _measure_character(character: str) -> float:
    if character in WIDE or unicodedata.east_asian_width(character) in "WF":
        return 1.0
    return 0.36 if character in NARROW else 0.74 if character.isupper() else 0.62
