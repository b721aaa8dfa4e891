"""The `FamilySpec` of BoundaryDetection-v0."""

from ahtenv.core.streams import Keys

from ...baselines.variance import LeastVariance
from ...estimation.estimator import Estimate
from ...evaluation.error_curves import compute_error_curves
from ...family_spec import FamilySpec
from ...policy import Policy
from .rdp import RDP


def _compute_metrics(policy: Policy, keys: Keys, estimate: Estimate) -> dict[str, float]:
    if not isinstance(policy, RDP):
        return {}
    return {"error_with_every_sensor_read": float(policy.sample_full_scan_losses(keys).mean())}


SPEC = FamilySpec(
    policies={"myopic": LeastVariance, "rdp": RDP},
    list_baselines=lambda problem: ["random", "js", "ejs", "myopic", "rdp"],
    compute_metrics=_compute_metrics,
    compute_curves=compute_error_curves,
    reference_policies=("myopic",),
)
SPECS = {"BoundaryDetection-v0": SPEC}
