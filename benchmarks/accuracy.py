"""`python -m benchmarks.accuracy`: every target on error, its estimate, hand-overs and derivatives."""

import argparse
import secrets
import sys
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np
from numpy.random import Generator
from scipy.optimize import least_squares

from benchmarks import report, samples, scratch, truth
from benchmarks.measure import full_columns
from benchmarks.report import Table, Target
from benchmarks.samples import ANYWHERE, FROM_REST, LONG, SHORT, Request
from benchmarks.scoring import Scorer, Scores, describe_worst, scorer
from pinnpoint import Model
from pinnpoint.arrays import Array
from pinnpoint.equations.loading import BUILT_IN
from pinnpoint.threads import available_cores

_GENERAL = ("pendulum", "oscillators")
_RANDOM_SETS = "random-sets"
_LEAST_ERROR, _LOOSE = 1e-13, 1e-4
_WORST_ERRORS = {
    "pendulum": [("from rest within 2.5 rad, five periods", [FROM_REST], 1e-6)],
    "oscillators": [("anywhere, 100 periods", [ANYWHERE, "edges", "beating"], 1e-8)],
    "pendulum-length": [("its box", [ANYWHERE, "edges"], 1e-8)],
    "oscillators-plane-wave": [(SHORT, [SHORT], 1e-10), (LONG, [LONG], 1e-8)],
} | {name: [("its box", [ANYWHERE, "edges"], 1e-6)] for name in scratch.TRAINED}


def error_targets(name: str, scores: Scores, requests: Sequence[Request]) -> Iterator[Target]:
    """The network's own error, before any row goes to a solver."""
    for label, families, bound in _WORST_ERRORS.get(name, []):
        part = scores[np.isin(scores["family"], families)]
        errors = part["network_error"]
        worst = describe_worst(part, errors, requests)
        yield Target(f"worst error, {label}", errors.max(), report.error, at_most=bound, culprit=worst)
    if name == "pendulum":
        rest, anywhere = (scores[scores["family"] == family] for family in (FROM_REST, ANYWHERE))
        within = float(np.mean(anywhere["network_error"] <= 1e-6))
        yield Target("rows within 1e-6, anywhere, five periods", within, report.share, at_least=0.99)
        for family, part, bound in ((FROM_REST, rest, 0.001), (ANYWHERE, anywhere, 0.02)):
            what, handed = f"rows handed to a solver, {family}, five periods", part["handed_over"]
            worst = describe_worst(part, handed, requests)
            yield Target(what, float(handed.mean()), report.share, at_most=bound, culprit=worst)


def estimate_targets(model: Model, scores: Scores, requests: Sequence[Request]) -> Iterator[Target]:
    """The estimate against the error of the answer served, whichever method gave it."""
    scores = scores[~scores["refused"]]
    error, estimate = scores["error"], scores["estimate"]
    with np.errstate(divide="ignore", invalid="ignore"):
        excess = np.where(error > 0, error / estimate, 0)
    worst = describe_worst(scores, excess, requests)
    covered = float(np.mean(excess <= 1))
    yield Target("rows within their estimate", covered, report.share, at_least=0.999, culprit=worst)
    yield Target("largest error over its estimate", excess.max(), report.ratio, at_most=10, culprit=worst)
    unsolved = np.where(scores["handed_over"], 0, error)
    yield Target(
        "rows from the network over the tolerance",
        float(np.sum(unsolved > (requests[0].tolerance or model.tolerance))),
        "{:.0f}".format,
        at_most=0,
        culprit=describe_worst(scores, unsolved, requests),
    )
    slack = float(np.median(estimate / np.maximum(error, _LEAST_ERROR)))
    most = 10 if model.name == "pendulum" and not requests[0].tolerance else 100
    yield Target("median of estimate over error", slack, report.ratio, at_most=most)


def derivative_target(scores: Scores, requests: Sequence[Request]) -> Target:
    errors = scores["derivative_error"]
    worst = f"{describe_worst(scores, errors, requests)}; {np.mean(errors > 1e-5):.2%} of rows miss"
    what = f"worst error of any derivative, {len(scores):,} rows"
    return Target(what, errors.max(), report.error, at_most=1e-5, culprit=worst)


def published_case_target(model: Model) -> Target:
    values, t = {"b": 0.05, "theta0": 1.0, "omega0": 1.0}, np.linspace(0, 100, 10_001)
    true = truth.solve(model.system, values, t).values[0, 0, 0]
    draft = model.draft(model.read({**values, "t": t}))
    assert draft.answer is not None
    answer = draft.answer.values[0, 0, 0]
    error = float(np.linalg.norm(answer - true) / np.linalg.norm(true))
    return Target("relative L2 error, Wang and Perdikaris's 100 s case", error, report.error, at_most=1e-6)


def swing_target(model: Model, file: Path) -> Target:
    """Fits the first 15 s of a measured swing with the model's derivatives."""
    t, angle = np.loadtxt(file, usecols=(0, 1), unpack=True)
    t, angle = t[t <= 15], angle[t <= 15]
    names = ("L", "b", "theta0", "omega0")

    def residual(x: Array) -> Array:
        return np.asarray(model.predict(t, **dict(zip(names, x, strict=True)))["theta"] - angle)

    def jacobian(x: Array) -> Array:
        gradient = model.predict(t, gradient=names, **dict(zip(names, x, strict=True))).gradient["theta"]
        return np.transpose([gradient[name] for name in names])

    fit = least_squares(residual, [0.65, 0.05, angle[0], 0], jacobian, ([0.3, 0, -2, -2], [1, 1, 2, 2]))
    what = f"length fitted to a measured swing, {fit.x[0]:.4f} m, less 0.665 m"
    return Target(what, abs(fit.x[0] - 0.665), report.error, at_most=5e-4)


def random_set_targets(score: Scorer, folder: Path, random: Generator, sets: int) -> Iterator[Target]:
    """Plane waves trained for other masses and springs, each from a recipe of its own."""
    worst: dict[str, Target] = {}
    for stored, values in scratch.train_random_plane_waves(folder, random, sets):
        requests = [
            replace(request, columns=full_columns(BUILT_IN["oscillators"], {**request.columns, **values}))
            for request in samples.requests(stored.load(), random, 250)
        ]
        for target in error_targets("oscillators-plane-wave", score(stored, requests), requests):
            if target.what not in worst or target.measured > worst[target.what].measured:
                worst[target.what] = replace(target, culprit=f"{values}\n  {target.culprit}")
    yield from worst.values()


def family_rows(name: str, scores: Scores) -> Iterator[list[str]]:
    for family in dict.fromkeys(scores["family"]):
        part = scores[scores["family"] == family]
        kept = part["error"][~part["handed_over"]]
        errors = (np.median(kept), kept.max()) if len(kept) else (np.nan, np.nan)
        covered = (part["error"] <= part["estimate"])[~part["refused"]]
        shares = part["handed_over"].mean(), part["refused"].mean(), covered.mean()
        yield [f"`{name}`", family, f"{len(part):,}", *map(report.error, errors), *map(report.share, shares)]


def measure(
    names: Sequence[str], rows: int, models: Path, folder: Path, random: Generator, swing: Path | None = None
) -> tuple[list[Table], list[Target]]:
    """Prints each model's targets as they come. Examples that `models` lacks are trained into `folder`."""
    every: list[Target] = []
    breakdown: list[list[str]] = []
    with scorer(available_cores()) as score:
        for name in names:
            if name == _RANDOM_SETS:
                sets = min(20, 1 + rows // 250)
                label = f"plane waves, {sets} random sets of masses and springs"
                targets = list(random_set_targets(score, folder, random, sets))
            else:
                label, stored = f"`{name}`", scratch.find_or_train(name, models, folder)
                model = stored.load()
                requests = samples.requests(model, random, rows)
                scores = score(stored, requests)
                breakdown += family_rows(name, scores)
                targets = [*error_targets(name, scores, requests), *estimate_targets(model, scores, requests)]
                if name in _GENERAL:
                    requests = samples.derivative_requests(model, random, 1 + rows // 40)
                    targets.append(derivative_target(score(stored, requests), requests))
                if name == "pendulum":
                    requests = [replace(x, tolerance=_LOOSE) for x in samples.requests(model, random, rows)]
                    loose = estimate_targets(model, score(stored, requests), requests)
                    targets += [
                        *(replace(target, what=f"{target.what}, at a tolerance of 1e-4") for target in loose),
                        published_case_target(model),
                        *([swing_target(model, swing)] if swing else []),
                    ]
            targets = [target.of(label) for target in targets]
            report.print_targets(targets)
            every += targets
    header = [
        "Model",
        "Rows drawn",
        "Rows",
        "Median error",
        "Worst error",
        "To a solver",
        "Refused",
        "Within estimate",
    ]
    table = Table("accuracy", header, breakdown)
    if breakdown:
        print(f"\n{table}")
    return [table, report.target_table("accuracy-targets", every)], every


def main() -> None:
    everything = [*scratch.SHIPPED, _RANDOM_SETS]
    parser = argparse.ArgumentParser("python -m benchmarks.accuracy", description=__doc__)
    parser.add_argument(
        "--model",
        action="append",
        choices=[*everything, *scratch.TRAINED],
        help="may be repeated; examples only when named",
    )
    parser.add_argument("--rows", type=int, default=20_000, help="fresh rows for each model")
    parser.add_argument("--models", type=Path, help="a folder of models that outrank the shipped ones")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--swing", type=Path, help="a measured swing to fit: columns of time and angle")
    parser.add_argument("--write", action="store_true", help="refresh the tables in docs/performance.md")
    options = parser.parse_args()
    if options.write and options.model:
        parser.error("--write needs every model, so leave out --model.")
    print(f"Seed {options.seed}, {options.rows:,} rows for each model.")
    with tempfile.TemporaryDirectory() as folder:
        tables, targets = measure(
            *(options.model or everything, options.rows, options.models or Path(folder), Path(folder)),
            *(np.random.default_rng(options.seed), options.swing),
        )
    if options.write:
        report.refresh_page(tables)
    sys.exit(any(target.missed for target in targets))


if __name__ == "__main__":
    main()
