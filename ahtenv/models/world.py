"""The interface through which a simulator generates hidden states and outcomes."""

from abc import ABC, abstractmethod

from ..belief import State
from ..core.arrays import Array, Floats, Ints


class World(ABC):
    """The data-generating process. It has no random generator, but transforms uniform numbers on (0, 1).

    Every model is a world. A problem's world is its `true_model` if it has one, and otherwise its model.
    """

    @property
    def moves(self) -> bool:
        """Whether the hidden state changes between steps."""
        return False

    @property
    def noise(self) -> int:
        """The number of uniform numbers that `sample` needs for one outcome."""
        return 1

    @property
    def initial_log_likelihoods(self) -> Floats | None:
        """(S, M) log P(initial outcome | hypothesis), or None if nothing is observed before the first action."""
        return None

    @abstractmethod
    def sample_initial_state(self, uniform: Floats) -> Array:
        """Return the (n, ...) initial hidden states for the (n,) `uniform` numbers."""

    def sample_next_state(self, truth: Array, uniform: Floats) -> Array:
        """Return the (n, ...) hidden states one step after `truth`, for the (n,) `uniform` numbers."""
        return truth

    def get_truth(self, hidden: Array) -> Array:
        """Return the (n, ...) true hypotheses in the `hidden` states, which may hold other variables too."""
        return hidden

    @abstractmethod
    def sample(self, state: State, experiments: Ints, truth: Array, uniforms: Floats) -> Array:
        """Return (n, ...) outcomes of the (n,) `experiments` in `state` under `truth`, for (n, noise) `uniforms`."""
