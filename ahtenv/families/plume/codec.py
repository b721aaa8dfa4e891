"""The text codec of a plume search."""

from math import isnan
from numbers import Integral
from typing import Any

from ...core.cells import parse_number
from ...core.validation import check_integer
from ...models.codecs import TextCodec
from .model import PlumeModel


class PlumeCodec(TextCodec[PlumeModel]):
    """A `TextCodec` that also parses a count of hits. A count above the top level belongs to that level."""

    def list_choices(self, experiment: int) -> tuple[str, ...]:
        return "a count of hits", "found"

    def parse_outcome(self, experiment: int, report: Any) -> Any:
        count = parse_number(report, ".") if isinstance(report, str) else report
        if isinstance(report, Integral) or (isinstance(report, str) and isnan(count)):  # an index or a name
            return super().parse_outcome(experiment, report)
        return min(check_integer("The count of hits", count, 0), self.model.hits.hit_levels - 1)
