"""Ranks the pendulum's parameters by their effect on its angle after 2 s, with SALib and one request.

python examples/rank_parameters.py
"""

import argparse
import io

import httpx
import numpy as np
from SALib.analyze.sobol import analyze
from SALib.sample.sobol import sample

RANGES = {"L": (0.9, 1.1), "g": (9.78, 9.83), "m": (0.8, 1.2), "b": (0.0, 0.2), "theta0": (0.9, 1.1)}

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--url", default="http://127.0.0.1:8000")

problem = {"num_vars": len(RANGES), "names": list(RANGES), "bounds": list(RANGES.values())}
designs = sample(problem, 2048, calc_second_order=False, seed=0)

fields = dict(zip(RANGES, designs.T.tolist(), strict=True)) | {"t": [2.0], "format": "npz"}
response = httpx.post(f"{parser.parse_args().url}/v1/pendulum/trajectory", json=fields, timeout=60)
if response.is_error:
    raise SystemExit(response.json()["error"]["message"])
reply = np.load(io.BytesIO(response.content))

total_effect = analyze(problem, reply["theta"][:, 0], calc_second_order=False, seed=0)["ST"]
print(f"{len(designs):,} rows from {reply['model']}, within {reply['error_estimate'].max():.0e}")
for effect, name in sorted(zip(total_effect, RANGES, strict=True), reverse=True):
    print(f"{name} = {effect:.5f}")
