"""Gymnasium environments for choosing the next measurement. Importing the package registers them."""

from .core.errors import ImpossibleOutcomeError, InputError
from .io.problem_files import load_problem
from .registry import FAMILIES, Family, make_problem, register
lazy from .advisor.advisor import Advisor
lazy from .partitions import prune

__all__ = [
    "FAMILIES",
    "Advisor",
    "Family",
    "ImpossibleOutcomeError",
    "InputError",
    "load_problem",
    "make_problem",
    "prune",
    "register",
]

for _env, _family in FAMILIES.items():
    register(_env, _family)
