"""Policies for ahtenv's problems, and the tools to train and compare them.

The imports are lazy, so that the command line starts without loading torch or numba.
"""

lazy from .dqn.training import train
lazy from .evaluation.comparison import evaluate
lazy from .policy import Policy
lazy from .registry import make_policy
lazy from .sweep.runner import run_sweep

__all__ = ["Policy", "evaluate", "make_policy", "run_sweep", "train"]
