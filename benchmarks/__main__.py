"""`python -m benchmarks`: time and error of Pinnpoint and its peers, measured in one run."""

import argparse
import importlib
import secrets
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from benchmarks import machine, report

_SECTIONS = ("solvers", "surface", "scaling", "derivatives", "overheads", "serving", "start_up", "training")
_COMMANDS = ("accuracy", "wire_formats", "explorer_redraw", "trials")
"""Commands of their own, which run only when named."""


def _options() -> argparse.Namespace:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    sections = f"default: {', '.join(_SECTIONS)}; only when named: {', '.join(_COMMANDS)}"
    parser.add_argument("sections", nargs="*", metavar="SECTION", help=sections)
    parser.add_argument("--quick", action="store_true", help="fewer rounds and cases, and no Diffrax")
    parser.add_argument("--model", action="append", default=[], help="only this model; may be repeated")
    parser.add_argument("--models", type=Path, help="a folder of models that outrank the shipped ones")
    parser.add_argument("--seed", type=int, default=secrets.randbelow(10**6))
    parser.add_argument("--write", action="store_true", help="refresh docs/performance.md and its plot")
    options = parser.parse_args()
    if unknown := set(options.sections) - {*_SECTIONS, *_COMMANDS}:
        parser.error(f"there is no section {unknown.pop()}. Choose from: {', '.join(_SECTIONS + _COMMANDS)}.")
    if options.write and (options.quick or options.model):
        parser.error("--write needs a full run, so leave out --quick and --model.")
    return options


def main() -> None:
    options = _options()
    machine.use_cores(machine.CORES[:1])
    # Only now may NumPy load, with its pools held to one thread.
    from numpy.random import default_rng

    from benchmarks import scratch
    from benchmarks.sections import Session

    known = [*scratch.SHIPPED, *scratch.EXAMPLES]
    if unknown := set(options.model) - set(known):
        sys.exit(f"There is no model {unknown.pop()}. Choose from: {', '.join(known)}.")
    images = report.PAGE.parent / "images" if options.write else Path(__file__).with_name("output")
    print(f"Seed {options.seed}.\n")
    _show([report.Table("machine", ["Measured on", ""], machine.describe())], options.write)
    targets, failed = [], False
    with tempfile.TemporaryDirectory() as temporary:
        folder = Path(temporary)
        models = (options.models or folder / "none").resolve()
        session = Session(default_rng(options.seed), options.quick, models, folder, images, options.model)
        for name in options.sections or _SECTIONS:
            print(f"## {name}\n", flush=True)
            started = time.perf_counter()
            if name in _COMMANDS:
                write = ["--write"] if options.write else []
                with machine.on_cores(machine.CORES):
                    command = [sys.executable, "-m", f"benchmarks.{name}", *write]
                    failed |= bool(subprocess.run(command).returncode)
            else:
                findings = importlib.import_module(f"benchmarks.sections.{name}").run(session)
                _show(
                    [*findings.tables, report.target_table(f"{name}-targets", findings.targets)],
                    options.write,
                )
                targets += findings.targets
            print(f"That took {time.perf_counter() - started:.0f} s.\n")
    if missed := [target for target in targets if target.missed]:
        print(f"## Missed\n\n{report.target_table('', missed)}")
    sys.exit(failed or bool(missed))


def _show(tables: list[report.Table], write: bool) -> None:
    for table in tables:
        if table.rows:
            print(f"{table}\n", flush=True)
    if write:
        report.refresh_page(tables)


if __name__ == "__main__":
    main()
