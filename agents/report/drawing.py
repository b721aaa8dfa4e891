"""The style that the report's figures share."""

import io
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from math import ceil
from typing import Any, NamedTuple

from matplotlib import rc_context
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from ahtenv.rendering.scene import shorten_name

from ..evaluation.tables import TextTable

# Okabe and Ito's colour-blind-safe palette, and three more colours.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#882255", "#999933", "#777777")
MAX_LABEL_LENGTH = 48
PANEL_COLUMN_COUNT = 3
_LINE_STYLES = ("-", "--", ":", "-.")
_RC_PARAMS = {
    "text.parse_math": False,  # a name may contain dollar signs
    "svg.fonttype": "none",
    "svg.hashsalt": "ahtenv",
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": False,
    "grid.color": "#e6e6e6",
    "legend.frameon": False,
}


class ReportFigure(NamedTuple):
    """A rendered figure and its data."""

    title: str
    svg: str
    table: TextTable
    note: str = ""
    is_wide: bool = False  # whether it spans the page


@contextmanager
def use_report_style() -> Iterator[None]:
    """Apply the report's matplotlib settings inside the `with` block."""
    with rc_context(_RC_PARAMS), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph")  # the browser's fonts render the text
        yield


def create_figure(height: float, width: float = 5.8) -> Figure:
    """Return an empty figure of `height` × `width` inches, with constrained layout."""
    return Figure(figsize=(width, height), layout="constrained")


def create_panels(panel_count: int, row_height: float, **options: Any) -> tuple[Figure, list[Axes]]:
    """Return a figure that spans the page, and its `panel_count` axes. `options` are those of `Figure.subplots`."""
    row_count, column_count = ceil(panel_count / PANEL_COLUMN_COUNT), min(panel_count, PANEL_COLUMN_COUNT)
    figure = create_figure(row_count * row_height, 10)
    panels = list(figure.subplots(row_count, column_count, squeeze=False, **options).flat)
    for axes in panels[panel_count:]:
        axes.remove()
    for axes in panels:
        axes.tick_params(which="both", labelbottom=True)
    return figure, panels[:panel_count]


def get_line_style(name: str, names: Sequence[str]) -> dict[str, Any]:
    """Return the colour and line style of the policy `name` by its index in `names`, the same in every figure."""
    if name == "optimal":
        return {"color": "black", "linestyle": "-"}
    cycle, colour_index = divmod([other for other in names if other != "optimal"].index(name), len(COLOURS))
    return {"color": COLOURS[colour_index], "linestyle": _LINE_STYLES[cycle % len(_LINE_STYLES)]}


def add_legend(figure: Figure, handles: dict[str, Any]) -> None:
    """Add a legend of `handles`, keyed by label, below `figure`, and increase the figure's height to fit it."""
    labels = [shorten_name(name, MAX_LABEL_LENGTH) for name in handles]
    max_columns = int(figure.get_figwidth() * 13) // (max(map(len, labels), default=0) + 7)
    column_count = max(1, min(len(labels), max_columns))
    figure.set_figheight(figure.get_figheight() + 0.21 * ceil(len(labels) / column_count))
    figure.legend(list(handles.values()), labels, loc="outside lower center", ncols=column_count, fontsize=9)


def to_svg(figure: Figure) -> str:
    """Return `figure` as SVG without metadata, so that the output is reproducible."""
    buffer = io.StringIO()
    figure.savefig(buffer, format="svg", metadata=dict.fromkeys(("Date", "Creator", "Format", "Type")))
    return buffer.getvalue()
