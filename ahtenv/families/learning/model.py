"""A class of functions that label samples, and a channel that corrupts the labels."""

from dataclasses import dataclass, field

import numpy as np

from ...belief import State
from ...core.arrays import Floats
from ...models.features import compute_belief_features
from ...models.labelled import LabelledModel
from ...models.ranks import compute_rank_features
from ...models.splits import compute_split_features


@dataclass(frozen=True, eq=False, kw_only=True)
class LearningModel(LabelledModel):
    """Hypotheses are functions and experiments are samples. `function_class` selects the features."""

    function_class: str = field(compare=False)

    def features(self, state: State) -> Floats:
        if self.function_class in ("interval", "rich"):  # the functions are exchangeable
            return compute_rank_features(state)
        if self.function_class == "threshold":  # the first and last functions have rivals on one side only
            end_beliefs = state.belief[:, [0, -1]].astype(np.float32)
            class_features = np.hstack([3 * end_beliefs, 2 * np.sqrt(end_beliefs)])
        else:
            class_features = compute_belief_features(state)
        return np.hstack([class_features, compute_split_features(state, self.labelling), compute_rank_features(state)])
