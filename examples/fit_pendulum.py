"""Fits a pendulum to a measured swing, with the service's derivatives as the Jacobian.

    python examples/fit_pendulum.py swing.txt --until 15

The file's first two columns are the time in seconds and the angle in radians. Spaces part them, or
commas in a .csv file, and a line of names starts with #.
"""

import argparse
import functools
from pathlib import Path

import httpx
import numpy as np
from scipy.optimize import least_squares

UNITS = {"L": "m", "b": "kg/s", "theta0": "rad", "omega0": "rad/s"}  # the mass stays at 1 kg

parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
parser.add_argument("file", type=Path)
parser.add_argument("--until", type=float, default=np.inf, help="fit only this many seconds")
parser.add_argument("--url", default="http://127.0.0.1:8000")
options = parser.parse_args()

delimiter = "," if options.file.suffix.lower() == ".csv" else None
t, measured = np.loadtxt(options.file, delimiter=delimiter, usecols=(0, 1), encoding="utf-8-sig").T
t = t - t[0]  # the initial state holds at 0
t, measured = t[t <= options.until], measured[t <= options.until]
client = httpx.Client(base_url=options.url)


@functools.lru_cache(maxsize=1)  # one request gives both the residuals and their derivatives
def swing(*values: float) -> dict:
    fields = dict(zip(UNITS, values, strict=True)) | {"t": t.tolist(), "gradient": list(UNITS)}
    response = client.post("/v1/pendulum/trajectory", json=fields)
    if response.is_error:
        raise SystemExit(response.json()["error"]["message"])
    return response.json()


# A fit over many swings finds the right length only from nearby, so start at the strongest frequency.
lengths = np.geomspace(0.02, 50, 2000)
strength = [abs(np.exp(1j * np.sqrt(9.81 / L) * t) @ (measured - measured.mean())) for L in lengths]
start = [lengths[np.argmax(strength)], 0.01, measured[0], (measured[1] - measured[0]) / t[1]]

fit = least_squares(
    lambda values: np.array(swing(*values)["theta"]) - measured,
    start,
    jac=lambda values: np.column_stack([swing(*values)["gradient"]["theta"][name] for name in UNITS]),
    bounds=([0.01, 0, -np.inf, -np.inf], [100, np.inf, np.inf, np.inf]),
)
for (name, unit), value in zip(UNITS.items(), fit.x, strict=True):
    print(f"{name} = {value:.6f} {unit}")
print(f"residual = {np.sqrt(np.mean(fit.fun**2)):.6f} rad RMS, after {fit.nfev} requests")
