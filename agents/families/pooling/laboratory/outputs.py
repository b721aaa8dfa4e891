"""The worklist, the plate map and the calls, as text."""

from collections import defaultdict
from itertools import product

from ....evaluation.tables import TextTable
from ....report.formats import to_csv
from ....report.rendering import render_template
from .history import PlateHistory
from .records import Sample
from .wells import PLATE_SHAPES, ROW_NAMES, parse_well

UNNAMED_ASSAY = "default"


def format_worklist(history: PlateHistory) -> str:
    """Return the CSV of the pending round of `history`, with one row for each transfer."""
    wells = {sample.name: sample.well for sample in history.header.samples}
    headings = ["pool", "assay", "sample", *["well", "pool_well"] * any(wells.values())]
    rows = [
        [pool.name, pool.assay or UNNAMED_ASSAY, sample, wells[sample], pool.well][: len(headings)]
        for pool in history.pending
        for sample in pool.samples
    ]
    return to_csv(TextTable(headings, rows))


def build_calls(history: PlateHistory) -> TextTable:
    """Return each sample's Bayes decision and probability in `history`.

    A sample is in doubt if it has no result, or if the expected loss of its call exceeds the cost of a test.
    """
    problem, state, samples = history.problem, history.posterior, history.header.samples
    model, loss = problem.model, problem.objective.loss
    test_cost = max(assay.cost for assay in model.assays) or problem.objective.get_reward_unit(model)
    is_doubtful = (loss.compute_person_risks(state.belief) > test_cost) | model.find_untested_people(state.record)
    headings = ["sample", "call", "probability", "in_doubt", *["well"] * any(sample.well for sample in samples)]
    rows = [
        [sample.name, "positive" if call else "negative", f"{probability:.6f}", "yes" if doubt else "no", sample.well]
        for sample, call, probability, doubt in zip(
            samples, loss.decide(state)[0], state.belief[0], is_doubtful[0], strict=True
        )
    ]
    return TextTable(headings, [row[: len(headings)] for row in rows])


def render_plate_map(history: PlateHistory) -> str:
    """Return the HTML page of the pending round of `history`: each sample's pools by well, and each pool's samples."""
    samples, labels = history.header.samples, defaultdict(list)
    for pool in history.pending:
        for name in pool.samples:
            labels[name].append(pool.name.removeprefix(history.pool_prefix))
    by_position = {position: sample for sample in samples if (position := parse_well(sample.well))}
    return render_template(
        "families/pooling/laboratory/plate_map.html",
        history=history,
        labels=dict(labels),
        grids=_split_grids(by_position),
        unplaced=[sample for sample in samples if not parse_well(sample.well) and sample.name in labels],
        wells={sample.name: sample.well for sample in samples},
    )


def _split_grids(samples: dict[tuple[int, int], Sample]) -> list[tuple[range, dict[str, list[Sample | None]]]]:
    """Return the column numbers and the named rows of each 8 × 12 block that holds any of `samples`, by position."""
    (height, width), (max_height, max_width), grids = PLATE_SHAPES[0], PLATE_SHAPES[-1], []
    for top, left in product(range(0, max_height, height), range(0, max_width, width)):
        columns = range(left, left + width)
        rows = {ROW_NAMES[row]: [samples.get((row, column)) for column in columns] for row in range(top, top + height)}
        if any(map(any, rows.values())):
            grids.append((range(left + 1, left + width + 1), rows))
    return grids
