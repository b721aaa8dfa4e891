"""The text codec of boundary detection."""

from typing import Any

from ...models.codecs import TextCodec
from .model import BoundaryModel


class BoundaryCodec(TextCodec[BoundaryModel]):
    """A `TextCodec` that formats a (size, size) decision as the name of the nearest boundary."""

    def format_decision(self, decision: Any) -> str:
        return self.model.hypotheses[self.model.find_nearest_hypothesis(decision)]
