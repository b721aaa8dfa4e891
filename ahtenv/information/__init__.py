"""Information measures and the bounds derived from them, in nats. Invalid arguments raise `InputError`."""

from .certification import (
    asymptotic_berry_esseen_achievability,
    asymptotic_strong_achievability,
    berry_esseen_converse,
    strong_converse,
    weak_converse,
)
from .channels import blackwell_dominates, c1, capacity, capacity_achieving, garbling
from .design import Design, d_star, maximin, mixture_divergence
from .divergences import chernoff_information, entropy, kl, renyi
from .fixed_sample import ROC, RatioTest, bayes_test, neyman_pearson, neyman_pearson_gaussian, roc
from .jensen_shannon import ejs, js
from .sequential import (
    asymptotic_lower_bound,
    asymptotic_two_phase_lower_bound,
    asymptotic_upper_bound,
    ejs_upper_bound,
    entropy_lower_bound,
)

__all__ = [
    "ROC",
    "Design",
    "RatioTest",
    "asymptotic_berry_esseen_achievability",
    "asymptotic_lower_bound",
    "asymptotic_strong_achievability",
    "asymptotic_two_phase_lower_bound",
    "asymptotic_upper_bound",
    "bayes_test",
    "berry_esseen_converse",
    "blackwell_dominates",
    "c1",
    "capacity",
    "capacity_achieving",
    "chernoff_information",
    "d_star",
    "ejs",
    "ejs_upper_bound",
    "entropy",
    "entropy_lower_bound",
    "garbling",
    "js",
    "kl",
    "maximin",
    "mixture_divergence",
    "neyman_pearson",
    "neyman_pearson_gaussian",
    "renyi",
    "roc",
    "strong_converse",
    "weak_converse",
]
