"""Tunes the three springs with OpenMDAO, so that the first mass beats between 2 and 3 rad/s.

python examples/tune_springs.py
"""

import argparse
from typing import Any

import httpx
import numpy as np
import openmdao.api as om

SPRINGS = ["k1", "k2", "k3"]
T = np.linspace(0, 3, 60)
RELEASE = {"x1_0": 0.1, "x2_0": 0, "v1_0": 0, "v2_0": 0}
WANTED = 0.05 * (np.cos(2 * T) + np.cos(3 * T))

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--url", default="http://127.0.0.1:8000")
client = httpx.Client(base_url=parser.parse_args().url)


def trajectory(inputs: Any, gradient: list[str]) -> dict:
    fields = {name: inputs[name].item() for name in SPRINGS} | RELEASE
    response = client.post(
        "/v1/oscillators/trajectory", json=fields | {"t": T.tolist(), "gradient": gradient}
    )
    if response.is_error:
        raise om.AnalysisError(response.json()["error"]["message"])
    return response.json()


class Oscillators(om.ExplicitComponent):
    def setup(self) -> None:
        for name in SPRINGS:
            self.add_input(name, 3.0, units="N/m")
        self.add_output("x1", shape=len(T), units="m")
        self.declare_partials("x1", SPRINGS)

    def compute(self, inputs: Any, outputs: Any) -> None:
        outputs["x1"] = trajectory(inputs, gradient=[])["x1"]

    def compute_partials(self, inputs: Any, partials: Any) -> None:
        for name, derivative in trajectory(inputs, gradient=SPRINGS)["gradient"]["x1"].items():
            partials["x1", name] = derivative


problem = om.Problem(reports=False)
problem.model.add_subsystem("oscillators", Oscillators(), promotes=["*"])
miss = om.ExecComp("miss = sum((x1 - wanted)**2)", x1={"shape": len(T), "units": "m"}, wanted=WANTED)
problem.model.add_subsystem("objective", miss, promotes=["*"])
for spring in SPRINGS:
    problem.model.add_design_var(spring, lower=0.1, upper=20)
problem.model.add_objective("miss", ref=0.01)
problem.driver = om.ScipyOptimizeDriver(optimizer="SLSQP", tol=1e-12, disp=False)
problem.setup()
problem.run_driver()
for spring in SPRINGS:
    print(f"{spring} = {problem.get_val(spring).item():.4f} N/m")
