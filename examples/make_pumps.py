"""Write the synthetic pump inspections that the docs fit. The output is deterministic."""

import csv
from pathlib import Path

import numpy as np

FAULTS = ["healthy", "bearing", "cavitation"]
COSTS = {"noise": 2, "temperature": 5, "pressure": 15, "vibration": 40, "oil": 120}


def sample_inspection(number: int, rng: np.random.Generator) -> dict[str, object]:
    """Return the row of pump `number`, with its fault and five test results sampled from `rng`."""
    fault = rng.choice(3, p=[0.5, 0.3, 0.2])
    noise_probabilities = [[0.75, 0.15, 0.10], [0.30, 0.55, 0.15], [0.25, 0.20, 0.55]]
    oil = "metal" if rng.random() < [0.04, 0.9, 0.1][fault] else "clean"
    return {
        "pump_id": f"P{number:04}",
        "noise": rng.choice(["quiet", "grinding", "rattling"], p=noise_probabilities[fault]),
        "temperature": round(rng.normal([58, 67, 60][fault], 6), 1),
        "pressure": round(rng.normal([4.2, 4.1, 3.3][fault], 0.4), 2),
        "vibration": round(rng.lognormal([0.7, 1.7, 1.5][fault], 0.35), 1),
        "oil": "?" if rng.random() < 0.05 else oil,
        "fault": FAULTS[fault],
    }


def write_csv(name: str, rows: list[dict[str, object]]) -> None:
    """Write `rows` to the CSV file `name` beside this script."""
    with Path(__file__).with_name(name).open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, rows[0], lineterminator="\n")
        writer.writeheader()
        writer.writerows(rows)


if __name__ == "__main__":
    rng = np.random.default_rng(0)
    pumps = [sample_inspection(number, rng) for number in range(1, 601)]
    write_csv("pumps.csv", pumps[:400])
    write_csv("pumps_held_out.csv", pumps[400:])
    write_csv("pump_costs.csv", [{"test": test, "cost": cost} for test, cost in COSTS.items()])
