"""What a reply holds, and under which names."""

from collections.abc import Mapping
from typing import Any

from pinnpoint.prediction import Prediction


def nested(prediction: Prediction) -> dict[str, Any]:
    """The reply as JSON lays it out. The arrays are the prediction's own."""
    reply: dict[str, Any] = {
        "model": prediction.model,
        "rows": prediction.rows,
        "t": prediction.t,
        **prediction.trajectories,
        "error_estimate": prediction.error_estimate,
        "solved_by_odeint": prediction.solved_by_odeint,
    }
    if prediction.gradient:
        reply["gradient"] = prediction.gradient
    if verification := prediction.verification:
        reply["verification"] = {
            "max_abs_error": verification.max_abs_error,
            "max_rel_error": verification.max_rel_error,
            "abs_error": verification.abs_error,
            "rel_error": verification.rel_error,
            **verification.trajectories,
        }
    reply["timings_ms"] = prediction.timings_ms
    return reply


def flat(prediction: Prediction) -> dict[str, Any]:
    """The same for formats without nesting, where a name is a path such as `gradient.theta.L`."""
    return _gather(nested(prediction), "", {})


def _gather(tree: Mapping[str, Any], prefix: str, leaves: dict[str, Any]) -> dict[str, Any]:
    for name, value in tree.items():
        if isinstance(value, dict):
            _gather(value, f"{prefix}{name}.", leaves)
        else:
            leaves[prefix + name] = value
    return leaves
