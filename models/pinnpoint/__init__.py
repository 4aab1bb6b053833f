"""Physics-informed surrogates as accurate as a solver, far cheaper, and honest about their error.

result = pinnpoint.load("pendulum").predict(t, L=lengths)
result["theta"], result.error_estimate
"""

import os

from pinnpoint.catalog import Catalog
from pinnpoint.errors import PinnpointError, RequestError
from pinnpoint.limits import Limits
from pinnpoint.model import Model
from pinnpoint.prediction import Prediction
from pinnpoint.system import Coordinate, Parameter, Scaling, System
from pinnpoint.systems import load_systems

__all__ = [
    "Catalog",
    "Coordinate",
    "Limits",
    "Model",
    "Parameter",
    "PinnpointError",
    "Prediction",
    "RequestError",
    "Scaling",
    "System",
    "load",
]


def load(
    model: str,
    *,
    models: str | os.PathLike[str] | None = None,
    systems: str | os.PathLike[str] | None = None,
    device: str = "auto",
) -> Model:
    """The model `name` or `name@version`, from the folder `models` or among the shipped ones.

    `systems` is a Python file of your own equations.
    """
    catalog = Catalog(models, load_systems(systems), device)
    catalog.refresh()
    return catalog.get(model)
