"""Draws the figures. Their labels are users' text, which is never read as math or TeX."""

import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from io import BytesIO
from typing import NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.axes import Axes
from matplotlib.colors import Normalize, SymLogNorm
from matplotlib.figure import Figure

from parlai_pmem.analysis.matrix import Matrix

LABEL_LENGTH = 48
MAX_BARS = 10  # side by side, as there are ten colours
_STYLE = {
    "text.parse_math": False,
    "svg.fonttype": "none",  # the viewer's fonts draw the scripts that matplotlib's lacks
    "svg.hashsalt": "pmem",  # the same numbers give the same file
    "axes.spines.top": False,
    "axes.spines.right": False,
    "savefig.bbox": "tight",
    "savefig.dpi": 150,
}


class Plot(NamedTuple):
    svg: bytes
    png: bytes


def heat_map(
    matrix: Matrix,
    rows_are: str,
    columns_are: str,
    cells_are: str,
    spell: Callable[[float], str],
    logarithmic: bool = False,
) -> Plot:
    """A darker cell is larger, by the scale beside it."""
    cells = np.array(matrix.cells)
    least, most = cells.min(), cells.max()
    if least == most:  # a scale needs a range
        least, most = 0, max(most, 1)
    norm = SymLogNorm(1, vmin=0, vmax=most) if logarithmic else Normalize(least, most)
    shades = norm(cells)
    with _plain_text():
        figure = Figure((0.55 * len(matrix.columns) + 0.6, 0.45 * len(matrix.rows) + 0.5))
        axes = figure.add_axes((0, 0, 1, 1), xlabel=columns_are, ylabel=rows_are, frame_on=False)
        mesh = axes.pcolormesh(cells, cmap="Blues", norm=norm, edgecolors="white")
        inch = 1 / figure.get_figwidth()
        scale = figure.add_axes((1 + 0.15 * inch, 0, 0.15 * inch, 1))
        ticks = [0, *(10**n for n in range(len(str(int(most)))))] if logarithmic else None
        figure.colorbar(mesh, scale, label=cells_are, ticks=ticks, format="%g")
        axes.invert_yaxis()
        axes.tick_params(length=0)
        axes.set_yticks(np.arange(len(matrix.rows)) + 0.5, map(_label, matrix.rows))
        _name_columns(axes, np.arange(len(matrix.columns)) + 0.5, matrix.columns, slanted=True)
        for (row, column), cell in np.ndenumerate(cells):
            ink = "white" if shades[row, column] > 0.6 else "black"
            axes.text(column + 0.5, row + 0.5, spell(cell), color=ink, ha="center", va="center")
        return _save(figure)


def bars(panels: Mapping[str, Matrix], heights_are: str) -> Plot:
    """A panel for each matrix, with a cluster for each row. All have the same columns.

    Of many columns, those with the highest bars are drawn.
    """
    columns = next(iter(panels.values())).columns
    peaks = np.concatenate([matrix.cells for matrix in panels.values()]).max(0)
    drawn = sorted(np.argsort(-peaks)[:MAX_BARS])
    width = 0.8 / len(drawn)
    with _plain_text():
        clusters = max(len(matrix.rows) for matrix in panels.values())
        figure, top = Figure((max(4.5, 0.5 * clusters), 1.5)), 1.0
        for title, matrix in panels.items():
            axes = figure.add_axes((0, top - 1, 1, 1), ylabel=heights_are, ylim=(0, 1))
            axes.set_title(_label(title), loc="left", weight="bold")
            starts, cells = np.arange(len(matrix.rows)), np.array(matrix.cells)
            series = [
                axes.bar(starts + at * width, cells[:, column], width, align="edge")[0]
                for at, column in enumerate(drawn)
            ]
            is_crowded = len(matrix.rows) * max(map(len, matrix.rows)) > LABEL_LENGTH
            _name_columns(axes, starts + 0.4, matrix.rows, slanted=is_crowded)
            # The next panel goes below these labels, however long. Saving grows the figure to fit.
            top = axes.get_tightbbox().y0 / figure.bbox.height - 0.3  # type: ignore[union-attr]
        names = [_label(columns[column]) for column in drawn]
        figure.legend(series, names, loc="lower center", bbox_to_anchor=(0.5, 1.2), ncols=3)
        return _save(figure)


@contextmanager
def _plain_text() -> Iterator[None]:
    """Whatever the user's matplotlibrc says."""
    with style.context(["default", _STYLE]), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        yield


def _name_columns(axes: Axes, places: np.ndarray, names: Sequence[str], slanted: bool) -> None:
    axes.set_xticks(places, map(_label, names))
    for label in axes.get_xticklabels() if slanted else ():
        label.set(rotation=40, horizontalalignment="right", rotation_mode="anchor")


def _label(text: str) -> str:
    """Control characters would break the SVG."""
    text = "".join(each if each.isprintable() else " " for each in text)
    return text if len(text) <= LABEL_LENGTH else text[: LABEL_LENGTH - 1] + "…"


def _save(figure: Figure) -> Plot:
    svg, png = BytesIO(), BytesIO()
    figure.savefig(svg, format="svg", metadata={"Date": None})
    figure.savefig(png, format="png")
    return Plot(svg.getvalue(), png.getvalue())
