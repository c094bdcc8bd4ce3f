"""The look that the pictures share."""

import functools
from collections.abc import Iterable
from typing import Any

from matplotlib import font_manager, pyplot, rcParams
from matplotlib.axes import Axes
from matplotlib.text import Text

from fastgd._api.text import escaped

DATA, MODEL, BEST, GUIDE = "#2b6c9e", "#d1495b", "#1b1b1b", "#8a8f98"


def axes(ax: Axes | None, size: tuple[float, float] = (6, 4.4), **options: Any) -> Any:
    """``ax``, or new axes."""
    return ax or pyplot.figure(figsize=size, layout="constrained").add_subplot(**options)


def label(ax: Any, title: str, x: str, y: str) -> None:
    """Name the axes. The caller's text is never read as mathematics or TeX."""
    title, x, y = map(escaped, (title, x, y))
    ax.set_title(title, loc="left", **_verbatim(title))
    ax.set_xlabel(x, **_verbatim(x))
    ax.set_ylabel(y, **_verbatim(y))
    if ax.name != "3d":
        ax.spines[["top", "right"]].set_visible(False)


def verbatim(texts: Iterable[Text]) -> None:
    """Keep labels that hold the caller's text from being read as mathematics or TeX."""
    for text in texts:
        text.set(**_verbatim(text.get_text()))


def _verbatim(text: str) -> dict[str, Any]:
    fallbacks = {_font_with(character) for character in text if not character.isascii()}
    families = [*rcParams["font.family"], *sorted(filter(None, fallbacks))]
    return {"parse_math": False, "usetex": False, "fontfamily": families}


@functools.cache
def _font_with(character: str) -> str | None:
    """An installed font that has the character, if the default one does not."""

    def has(path: str) -> bool:
        try:
            return bool(font_manager.get_font(path).get_char_index(ord(character)))
        except (OSError, RuntimeError):  # the list of fonts can be out of date
            return False

    if has(font_manager.findfont(font_manager.FontProperties())):
        return None
    fonts = [font for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name]
    fonts.sort(key=lambda font: ("Sans" not in font.name, font.name))
    return next((font.name for font in fonts if has(font.fname)), None)
