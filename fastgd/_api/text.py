"""The caller's text and our numbers, made fit to show."""

import math
import unicodedata

_UNSAFE_CATEGORIES = ("Cc", "Cn", "Cs", "Zl", "Zp")  # controls, non-characters and line breaks
_REORDERING = ("LRE", "LRO", "RLE", "RLO", "PDF", "LRI", "RLI", "FSI", "PDI")
_USUAL_DIGITS, _ALL_DIGITS = 7, 17


def escaped(text: str) -> str:
    """``text`` with an escape for each character that a terminal would obey, or XML refuse."""
    if text.isprintable():
        return text
    return "".join(ascii(c)[1:-1] if _is_unsafe(c) else c for c in text)


def _is_unsafe(character: str) -> bool:
    return (
        unicodedata.category(character) in _UNSAFE_CATEGORIES
        or unicodedata.bidirectional(character) in _REORDERING
    )


def digits_for(terms: float, spread: float) -> int:
    """The significant digits with which an equation predicts to within 5e-5 of y's ``spread``.

    ``terms`` is the sum of its terms' sizes. On timestamps they are huge, and nearly cancel.
    """
    if not (0 < spread < terms < math.inf):
        return _USUAL_DIGITS
    return min(max(math.ceil(math.log10(terms / spread)) + 5, _USUAL_DIGITS), _ALL_DIGITS)
