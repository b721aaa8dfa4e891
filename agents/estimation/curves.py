"""The data of a plot, for printing, rendering or saving."""

from typing import NamedTuple


class Point(NamedTuple):
    """One point of a series."""

    line: str  # the series' name, usually a policy
    x: float
    y: float
    y_low: float  # the 95% interval of y, or NaN if there is none
    y_high: float
    setting: str = ""  # the parameter value at this point, such as "energy_weight=0.03"


class Curve(NamedTuple):
    """A plot of one or more series."""

    title: str
    x: str  # the axis labels
    y: str
    points: list[Point]
    log_y: bool = False
    log_x: bool = False
    levels: tuple[tuple[str, float], ...] = ()  # horizontal reference lines, as (label, y)
    note: str = ""  # the measurement method
