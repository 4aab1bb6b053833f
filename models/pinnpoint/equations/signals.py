"""Sampled inputs: their check, and the straight segments that the solvers follow."""

from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from pinnpoint.arrays import Array
from pinnpoint.equations.values import read_numbers
from pinnpoint.errors import LimitError, RequestError

MOST_SAMPLES = 1_000_000
"""A strong-motion record has some ten thousand."""
_SHAPE = 'Give {"t": [...], "values": [...]}, or NAME=@FILE on the command line.'


class Samples(NamedTuple):
    t: Array
    values: Array


def read_samples(name: str, given: object) -> Samples:
    if not isinstance(given, Mapping) or set(given) != {"t", "values"}:
        raise RequestError(name, "is a signal, and needs exactly the keys t and values", _SHAPE)
    t, values = (np.atleast_1d(read_numbers(f"{name}.{key}", given[key])) for key in ("t", "values"))
    if len(t) != len(values):
        raise RequestError(name, f"has {len(t):,} times and {len(values):,} values", "Give as many of each.")
    if len(t) > MOST_SAMPLES:
        rule = f"has {len(t):,} samples, over the limit of {MOST_SAMPLES:,}"
        raise LimitError(name, rule, "Cut it to the times that you ask for, or thin it.")
    for key, array in (("t", t), ("values", values)):
        if not (finite := np.isfinite(array)).all():
            rule = f"is not a finite number at sample {finite.argmin()}"
            raise RequestError(f"{name}.{key}", rule, "Fill the gap, or leave that sample out.")
    if not (rising := t[1:] > t[:-1]).all():
        i = rising.argmin() + 1
        rule = f"does not increase at sample {i}, from {t[i - 1]:.15g} to {t[i]:.15g}"
        raise RequestError(f"{name}.t", rule, "Sort the samples, and give each time once.")
    with np.errstate(over="ignore", invalid="ignore"):
        finite = np.isfinite(np.diff(values) / np.diff(t))
    if not finite.all():
        rule = f"changes too steeply at sample {finite.argmin() + 1}"
        raise RequestError(name, rule, "Give a jump a little time, such as a billionth of the span.")
    return Samples(t, values)


def segments(signals: Sequence[Samples], t_last: float) -> Array:
    """A row for each stretch from 0 on in which every signal is straight: its start, its end, then each
    signal's value at the start and its slope. The last holds `t_last`."""
    if not signals:
        return np.array([[0.0, np.inf]])
    knots = np.unique(np.concatenate([[0.0, np.inf], *(signal.t[signal.t > 0] for signal in signals)]))
    knots = knots[: max(2, int(np.searchsorted(knots, t_last)) + 1)]
    columns = [knots[:-1], knots[1:]]
    for t, values in signals:
        slopes = np.concatenate([[0.0], np.diff(values) / np.diff(t), [0.0]])
        columns += np.interp(knots[:-1], t, values), slopes[np.searchsorted(t, knots[:-1], side="right")]
    return np.stack(columns, axis=1)
