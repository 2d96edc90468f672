"""What commands print on stdout."""

from __future__ import annotations

import json
import shutil
import sys
import textwrap
from collections.abc import Sequence
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.console import RenderableType

    from dasbench import Artifact, Run
    from dasbench.plugins.catalog import PluginInfo

PIPED_WIDTH = 120


def print_json(value: object) -> None:
    print(json.dumps(value, indent=1, allow_nan=False, default=str))


def show(renderable: RenderableType) -> None:
    from rich.console import Console

    width = shutil.get_terminal_size((PIPED_WIDTH, 0)).columns if not sys.stdout.isatty() else None
    Console(width=width, markup=False, highlight=False, emoji=False).print(renderable)


def print_runs(runs: Sequence[Run]) -> None:
    from dasbench.scoring.table import scores_table

    def title(run: Run) -> str:
        kind = run.record.facts.get("discriminator")
        return f"{run.record.label} ({kind})" if kind else run.record.label

    first = runs[0].record
    model = next((f", {run.record.model.name}" for run in runs if run.record.model), "")
    show(f"{first.task}{model}: {first.data.n:,} {first.data.split} documents from {first.data.origin}")
    show(scores_table({title(run): run.scores for run in runs}))
    if first.caveat:
        show(first.caveat)


def print_accuracy(artifact: Artifact) -> None:
    facts = artifact.facts
    print(f"{facts['discriminator']} discriminator: accuracy on {facts['held_out']:,} held-out documents")
    print("token  accuracy  prefixes")
    for token, accuracy, count in facts["accuracy"]:
        if token in (1, 2, 5, 10, 20, 30, 40, 60, 80, 100, 140):
            print(f"{token:5}  {accuracy:7.1f}%  {count:8,}")


def print_plugins(plugins: Sequence[PluginInfo]) -> None:
    width = shutil.get_terminal_size((PIPED_WIDTH, 0)).columns
    kind = None
    for plugin in plugins:
        if plugin.kind != kind:
            kind = plugin.kind
            print(f"{kind.upper()}S\n")
        print(textwrap.fill(f"{plugin.name}: {plugin.description}", width, subsequent_indent="  "))
        for one in plugin.settings:
            choices = f" One of: {', '.join(map(str, one.choices))}." if one.choices else ""
            default = f"{one.name}={'auto' if one.default is None else one.default}"
            print(textwrap.fill(f"    {default:24} {one.description}{choices}", width, subsequent_indent=" " * 29))
        print()
