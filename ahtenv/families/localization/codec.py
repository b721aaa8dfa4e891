"""The text codec of several sources."""

from typing import Any

import numpy as np

from ...core.arrays import Bools
from ...models.codecs import TextCodec
from .source_sets import SourceSetModel, format_cells


class SourceSetCodec(TextCodec[SourceSetModel]):
    """A `TextCodec` that reports each cell's probability of holding a source, and formats (S,) cells as a decision."""

    @property
    def marginal_names(self) -> tuple[str, ...]:
        return self.model.experiments

    def get_true_marginals(self, truth: Any) -> Bools:
        return np.isin(np.arange(self.model.size**2), self.model.source_cells[truth])

    def format_decision(self, decision: Any) -> str:
        return format_cells(self.model.experiments, decision)
