"""The picture of error against time."""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path

from matplotlib import colormaps
from matplotlib.figure import Figure

from benchmarks.peers.closed_form import WRITING
from benchmarks.race import OURS, Entry

_COLUMNS = 3


def error_against_time(panels: Mapping[str, Sequence[Sequence[Entry]]], file: Path) -> None:
    """A panel for each case, with a curve for each peer over its settings. The legend takes a last panel."""
    rows = math.ceil((len(panels) + 1) / _COLUMNS)
    figure = Figure(figsize=(4 * _COLUMNS, 3.5 * rows), layout="constrained")
    colours: dict[str, int] = {}
    handles = {}
    for index, (title, curves) in enumerate(panels.items(), start=1):
        axes = figure.add_subplot(rows, _COLUMNS, index, xscale="log", yscale="log")
        axes.set_title(title, fontsize="medium")
        axes.set(xlabel="µs a row, one core", ylabel="worst relative error", ylim=(1e-16, 1e-3))
        axes.grid(alpha=0.25)
        for curve in curves:
            peer = curve[0].peer
            times, errors = [1e6 * entry.seconds for entry in curve], [entry.error for entry in curve]
            if peer is WRITING:
                handles[peer.name] = axes.axvline(times[0], color="grey", linestyle=":")
            elif peer.name == OURS:
                (handles[OURS],) = axes.plot(times, errors, "k*", markersize=15, zorder=3)
            else:
                colour = colormaps["tab10"](colours.setdefault(peer.name, len(colours)))
                style = "o-" if peer.off_the_shelf else "s--"
                (handles[peer.name],) = axes.plot(times, errors, style, color=colour, markersize=4)
    legend = figure.add_subplot(rows, _COLUMNS, len(panels) + 1)
    legend.set_axis_off()
    legend.legend(handles.values(), handles, loc="center", frameon=False, title="Lower left is better")
    file.parent.mkdir(parents=True, exist_ok=True)
    figure.savefig(file, dpi=100)
    print(f"The plot is in {file}.")
