"""Refit the parameters of WBANDaily-v0.

python examples/fit_wban_daily.py daily_activities.csv ahtenv/families/wban/daily.json
"""

import argparse
import json
from pathlib import Path

from ahtenv.fitting.daily import fit_daily, read_recordings
from ahtenv_agents.files import write_text

parser = argparse.ArgumentParser(description="Refit the parameters of WBANDaily-v0.")
parser.add_argument("recordings", type=Path)
parser.add_argument("out", type=Path)
arguments = parser.parse_args()

fitted = fit_daily(read_recordings(arguments.recordings))
write_text(arguments.out, json.dumps(fitted, separators=(",", ":")) + "\n")
for name, model in fitted["models"].items():
    print(name, {key: model[key] for key in ("tempering", "novelty", "forgetting")})
