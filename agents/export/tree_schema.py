"""The JSON format of a decision tree. docs/export.md defines its keys."""

from typing import Literal

from pydantic import BaseModel

from ..files import to_json


class Branch(BaseModel):
    """A possible outcome of a node's experiment. A measured value x selects it if `over` < x ≤ `up_to`."""

    outcome: str
    over: float | None = None
    up_to: float | None = None
    next: int


class TreeNode(BaseModel):
    """An experiment with its `cost` and `branches`, or a leaf. Both have the decision for stopping there."""

    id: int
    experiment: str | None = None
    cost: float | None = None
    branches: list[Branch] = []
    decision: str
    pruned: bool = False
    error_probability: float
    expected_loss: float
    probability: float
    belief: list[float]


class Summary(BaseModel):
    """The exact expected performance of the tree, and that of the policy."""

    score_name: str
    score: float
    policy_score: float
    policy_score_half_width: float
    pruning_cost: float
    experiment_count: float
    experiment_cost: float
    error_probability: float
    pruned_probability: float
    dropped_tests: list[str]

    @property
    def is_whole_policy(self) -> bool:
        return not (self.pruned_probability or self.dropped_tests)


class TreeFile(BaseModel):
    """A decision tree, whose root is the first of `nodes`."""

    format: Literal["ahtenv-tree"]
    version: Literal[1]
    title: str
    env: str
    policy: str
    classes: list[str]
    summary: Summary
    nodes: list[TreeNode]

    def format_json(self) -> str:
        """Return the text of the file, without the keys whose value is None."""
        return to_json(self.model_dump(exclude_none=True)) + "\n"
