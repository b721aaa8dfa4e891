"""Stands in for a laboratory: writes error-free results of a worklist.

Usage: python simulate_results.py WORKLIST RESULTS [POSITIVE_SAMPLE …]
"""

import csv
import sys
from pathlib import Path

worklist_path, results_path, *positive_samples = sys.argv[1:]
transfers = list(csv.DictReader(Path(worklist_path).read_text(encoding="utf-8").splitlines()))
positive_pools = {row["pool"] for row in transfers if row["sample"] in positive_samples}
results = {row["pool"]: "positive" if row["pool"] in positive_pools else "negative" for row in transfers}
with Path(results_path).open("w", encoding="utf-8", newline="") as file:
    csv.writer(file).writerows([("pool", "result"), *results.items()])
