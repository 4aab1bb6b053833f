"""The `pinnpoint` command. Each package offers its subcommands as entry points, and only the one
that is run is imported. `--help` imports them all, so each imports what it computes with only when called."""

import gc
import importlib.metadata
import sys

import typer

from pinnpoint.errors import PinnpointError


def main() -> None:
    # Imports and graphs are many objects and little garbage. Collecting at every 700 slows a short run.
    gc.set_threshold(50_000)
    commands = importlib.metadata.entry_points(group="pinnpoint.commands")
    if sys.argv[1:] == ["--version"]:
        print(importlib.metadata.version("pinnpoint"))
        return
    app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)
    app.callback(help="Train, serve and query physics-informed surrogates.")(lambda: None)
    for name in commands.names & set(sys.argv[1:2]) or sorted(commands.names):
        app.command(name)(commands[name].load())
    try:
        app(prog_name="pinnpoint")
    except PinnpointError as error:
        sys.exit(f"Error: {error}")
    finally:
        gc.freeze()  # spares the collections at exit
