"""The `dasbench` command, and how it ends."""

import atexit
import gc
import sys
from typing import Annotated

import typer

from dasbench.cli import comparing, decoding, reporting, scoring, training
from dasbench.errors import DasbenchError

app = typer.Typer(no_args_is_help=True, rich_markup_mode=None, pretty_exceptions_enable=False)
train = typer.Typer(no_args_is_help=True, rich_markup_mode=None, help="Train ahead of time.")

app.command()(decoding.run)
app.command()(scoring.score)
app.add_typer(comparing.app)
app.add_typer(reporting.app)
app.command()(decoding.summarize)
app.command("list")(decoding.list_plugins)
app.add_typer(train, name="train")
train.command()(decoding.discriminator)
train.add_typer(training.app)


def _print_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"dasbench {version('dasbench')}")
        raise typer.Exit


@app.callback()
def _dasbench(
    version: Annotated[
        bool, typer.Option("--version", callback=_print_version, is_eager=True, help="Show the version.")
    ] = False,
) -> None:
    """Which decoder writes the most human-like summaries, is the difference real, and did it get worse?"""


def main() -> None:
    # Imports and readers make many objects that live to the end. Looking for cycles among them only costs time.
    gc.set_threshold(50_000)
    atexit.register(gc.freeze)
    try:
        app(prog_name="dasbench")
    except DasbenchError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(2)
    except OSError as error:
        where = f": {error.filename}" if error.filename else ""
        print(
            f"Error: {error.strerror or error}{where}. Check the free space and the permissions of --out and of "
            "the cache (DASBENCH_CACHE), then run the same command to go on.",
            file=sys.stderr,
        )
        sys.exit(2)
    except SystemExit as ending:
        if ending.code == 130:  # How typer ends on Ctrl-C.
            print("\nStopped. Finished work is saved: run the same command to go on.", file=sys.stderr)
        raise
