"""The look that the pictures share."""

import functools
from collections.abc import Iterable, Sequence
from typing import Any

import numpy as np
from matplotlib import colormaps, font_manager, pyplot, rcParams
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.figure import Figure
from matplotlib.text import Text

from fastgd._api.text import escaped

# All of these show on a white background and on a black one.
DATA, MODEL, GUIDE = "#3a86c0", "#d1495b", "#8a8f98"
RUNS = (MODEL, "#2f7fe0", "#e08e0b", "#1f9e6e", "#a565d8", "#17a5b8", "#a9764f", "#e06cb8")
TERRAIN = ListedColormap(colormaps["viridis"](np.linspace(0.3, 0.85, 128)))
STEPS = ListedColormap(colormaps["plasma_r"](np.linspace(0.15, 0.72, 128)))


class NotebookFigure(Figure):
    """A figure that appears once in a notebook, even if it is the value of its cell."""

    def _repr_mimebundle_(self, **_: Any) -> dict[str, Any]:
        if "inline" in pyplot.get_backend():  # which shows each open figure when the cell ends
            pyplot.close(self)
        return {}


def figure(width: float, height: float) -> Any:
    return pyplot.figure(figsize=(width, height), layout="constrained", FigureClass=NotebookFigure)


def axes(ax: Axes | None, size: tuple[float, float] = (6, 4.4), **options: Any) -> Any:
    """``ax``, or new axes."""
    return ax or figure(*size).add_subplot(**options)


def label(ax: Any, title: str, x: str, y: str) -> None:
    """Name the axes. The caller's text is never read as mathematics or TeX."""
    title, x, y = map(escaped, (title, x, y))
    ax.set_title(title, loc="left", **_verbatim(title))
    ax.set_xlabel(x, **_verbatim(x))
    ax.set_ylabel(y, **_verbatim(y))
    if ax.name != "3d":
        ax.spines[["top", "right"]].set_visible(False)


def legend(ax: Any, handles: Sequence[Any], **options: Any) -> None:
    """A legend of these artists' labels, as plain text. Unlike matplotlib's, it skips none."""
    look: Any = {"fontsize": "small", "edgecolor": "none", "framealpha": 0.9} | options
    texts = ax.legend(handles, [""] * len(handles), **look).get_texts()
    for text, handle in zip(texts, handles, strict=True):
        text.set_text(escaped(handle.get_label()))
    verbatim(texts)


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
        except OSError, RuntimeError:  # the list of fonts can be out of date
            return False

    if has(font_manager.findfont(font_manager.FontProperties())):
        return None
    fonts = [font for font in font_manager.fontManager.ttflist if "Last Resort" not in font.name]
    fonts.sort(key=lambda font: ("Sans" not in font.name, font.name))
    return next((font.name for font in fonts if has(font.fname)), None)
