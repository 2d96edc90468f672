"""compare, check and leaderboard on scored runs of the size of CNN/DM's test split, as whole processes."""

import json
import random
import tempfile
from functools import partial
from pathlib import Path

from commands import DASBENCH, call, peak
from timing import race
from workloads import Setting

import dasbench
from dasbench.data.predictions import read_predictions

SYSTEMS = 20


@dasbench.register("dropping")
class Dropping(dasbench.Decoder):
    """The source, less a share of its words."""

    uses_model = False

    share: float = 0.0

    def decode(self, documents, context):
        for document in documents:
            rng = random.Random(f"{self.share}{document.id}")
            words = [word for word in document.source.split(" ") if rng.random() >= self.share]
            yield dasbench.Output(document.id, " ".join(words))


def make_runs(outputs: Path, folder: Path) -> Path:
    """A published system's outputs stand in for the sources, so that every default metric is stored."""
    rows = ({"id": one.id, "source": one.output, "reference": one.references} for one in read_predictions(outputs))
    (folder / "task.jsonl").write_text("".join(json.dumps(row) + "\n" for row in rows))
    grid = {"share": [number / 100 for number in range(SYSTEMS)]}
    dasbench.sweep("dropping", folder / "task.jsonl", grid=grid, split="all", figures="none", out=folder / "runs")
    return folder / "runs"


def comparing(setting: Setting) -> None:
    for file in setting.published():
        with tempfile.TemporaryDirectory() as folder:
            runs = make_runs(file, Path(folder))
            one, other, *_ = sorted(runs.glob("task*"))
            baseline = dasbench.update_baseline(one, Path(folder, "baseline.json"))
            lines = {
                "`compare`, two runs": ["compare", one, other],
                f"`check`, a baseline of {baseline.stat().st_size / 1e6:.1f} MB": [
                    *("check", other, "--baseline", baseline, "--tolerance", 50)
                ],
                f"`leaderboard`, {SYSTEMS} runs": ["leaderboard", runs],
            }
            timings = race({name: partial(call, *DASBENCH, *line) for name, line in lines.items()}, setting.repeats)
            for name, line in lines.items():
                print(f"| {name} | | {timings[name]} | | | peak {peak(*DASBENCH, *line):.2f} GB |", flush=True)
