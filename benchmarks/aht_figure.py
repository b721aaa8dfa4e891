"""Draw docs/figures/aht.svg: confidence rate against horizon on AHT-v0.

The DQN is the pretrained one, or the one in the run directory passed as the argument.
"""

import sys
from pathlib import Path

import ahtenv
from ahtenv_agents import evaluate, make_policy
from ahtenv_agents.evaluation.objective_curves import compute_objective_curves
from ahtenv_agents.report.charts import draw_curve
from ahtenv_agents.report.drawing import add_legend, create_figure, to_svg, use_report_style

problem = ahtenv.make_problem("AHT-v0")
agent = sys.argv[1] if len(sys.argv) > 1 else "pretrained"
labels = {agent: "DQN", "klz": "KLZ", "ope": "OPE", "ejs": "EJS", "js": "JS", "optimal": "optimal"}
results = evaluate(problem, list(labels), episodes=20_000)
curves = compute_objective_curves(problem, results, [make_policy(spec, problem) for spec in labels], seed=0)

with use_report_style():
    figure = create_figure(3.2, 9)
    for axes, curve in zip(figure.subplots(1, 2), curves[:2], strict=True):
        lines = draw_curve(axes, curve, list(labels))
        axes.set(title=curve.title, xlim=(1, 50))
        lines["optimal"].set(linestyle=":", linewidth=1.8)  # it coincides with the DQN line
    add_legend(figure, {labels.get(spec, spec): line for spec, line in lines.items()})
    (Path(__file__).parents[1] / "docs/figures/aht.svg").write_text(to_svg(figure), encoding="utf-8")
for result in results:
    print(f"{labels[result.policy]}: {result.return_mean:.4f}")
