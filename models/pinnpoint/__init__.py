"""Physics-informed surrogates as accurate as a solver, far cheaper, and honest about their error.

result = pinnpoint.load("pendulum").predict(t, L=lengths)
result["theta"], result.error_estimate
"""

import importlib
import os
from typing import TYPE_CHECKING

from pinnpoint.errors import PinnpointError, RequestError

if TYPE_CHECKING:
    from pinnpoint.equations.loading import load_systems
    from pinnpoint.equations.parts import Coordinate, Derived, Parameter, Scaling, Signal, State
    from pinnpoint.equations.system import System
    from pinnpoint.model import Model
    from pinnpoint.prediction import Prediction
    from pinnpoint.requests.limits import Limits
    from pinnpoint.store.catalog import Catalog
else:
    # Each is imported on first use, so that `pinnpoint --help` waits for none of them.
    _HOMES = {
        **dict.fromkeys(
            ("Coordinate", "Derived", "Parameter", "Scaling", "Signal", "State"), "equations.parts"
        ),
        "load_systems": "equations.loading",
        "System": "equations.system",
        "Model": "model",
        "Prediction": "prediction",
        "Limits": "requests.limits",
        "Catalog": "store.catalog",
    }

    def __getattr__(name: str) -> object:
        if name not in _HOMES:
            raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
        return getattr(importlib.import_module(f"{__name__}.{_HOMES[name]}"), name)

    def __dir__() -> list[str]:
        return __all__


__all__ = [
    "Catalog",
    "Coordinate",
    "Derived",
    "Limits",
    "Model",
    "Parameter",
    "PinnpointError",
    "Prediction",
    "RequestError",
    "Scaling",
    "Signal",
    "State",
    "System",
    "load",
    "load_systems",
]


def load(
    model: str,
    *,
    models: str | os.PathLike[str] | None = None,
    systems: str | os.PathLike[str] | None = None,
    device: str = "auto",
) -> "Model":
    """The model `name` or `name@version`, from the folder `models` or among the shipped ones.

    `systems` is a Python file of your own equations, or a folder of them. A system that is not trained is
    answered by the integrator, as `name@integrator` always is.
    """
    from pinnpoint.equations.loading import load_systems
    from pinnpoint.store.catalog import Catalog

    return Catalog(models, load_systems(systems), device).find(model)
