"""Rendering of anomaly detection."""

import numpy as np
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from ...models.labelled import LabelledModel
from ...objectives.verification import Verification
from ...rendering.scene import Scene


def draw_scene(figure: Figure, scene: Scene[LabelledModel, Verification]) -> None:
    """Draw on `figure` the evidence that each component of `scene` is healthy, and the confidence in safety."""
    model, rule = scene.problem.model, scene.problem.objective.loss
    margins = {"left": 0.09, "right": 0.97, "top": 0.85, "bottom": 0.14, "wspace": 0.3}
    evidence_axes, gain_axes = figure.subplots(1, 2, gridspec_kw=margins)

    support = np.flatnonzero(model.prior)
    evidence = np.maximum(scene.state.log_belief[0, support], -1e3) - np.log(model.prior[support])
    components = support[1:]
    is_read = model.labelling.labels[scene.steps[-1].action, components] > 0 if scene.steps else components < 0
    colours = np.where(components == scene.truth, "tab:red", "tab:blue")
    evidence_axes.bar(components, evidence[0] - evidence[1:], color=colours)
    evidence_axes.plot(components[is_read], 0 * components[is_read], "k^", clip_on=False)
    truth = f"component {scene.truth} (red) is anomalous" if scene.truth else "the system is safe"
    evidence_axes.set(xlabel="component (▲ just read)", ylabel="evidence of health, nats")
    evidence_axes.set_title(f"truth: {truth}", fontsize="medium")

    steps = [state.step[0] for state in scene.states]
    gain_axes.plot(steps, [rule.get_confidence_gain(state, 0)[0] for state in scene.states])
    gain_axes.axhline(rule.threshold, color="tab:green", linestyle="--", label="certified above this")
    gain_axes.set(xlabel="step", ylabel="gain in confidence of safety, nats")
    gain_axes.set_xlim(steps[0], scene.problem.objective.horizon)
    gain_axes.legend(loc="lower right", frameon=False)
    for axes in (evidence_axes, gain_axes):
        axes.xaxis.set_major_locator(MaxNLocator(8, integer=True))
