"""Two workers against two independent runs, each with one thread."""

import json
import os
import subprocess
import tempfile
import time
from functools import partial
from pathlib import Path

from commands import DASBENCH
from timing import print_row, race
from workloads import T5, Setting


def _decode_together(lines: list[list[str]], threads: int) -> float:
    """Run the commands at once. Returns the seconds from the first "decoding" message to the last one's end."""
    environment = os.environ | {"OMP_NUM_THREADS": str(threads)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with tempfile.TemporaryDirectory() as out:
        processes = [subprocess.Popen([*line, "--out", out, "--json"], env=environment, **pipes) for line in lines]
        next(message for message in processes[0].stderr if ": decoding" in message)
        started = time.perf_counter()
        for process in processes:
            json.loads(process.communicate()[0])
        return time.perf_counter() - started


def workers(setting: Setting) -> None:
    """Each independent run decodes the documents once, and the workers get two copies of each."""
    if setting.device != "cpu":
        return
    examples = setting.examples("cnndm", setting.scaled(64))
    with tempfile.TemporaryDirectory() as folder:

        def line(copies: int, *flags: str) -> list[str]:
            path = Path(folder, f"{copies}.jsonl")
            rows = ({"source": one.source, "reference": one.references} for one in examples * copies)
            path.write_text("".join(json.dumps({"id": number, **row}) + "\n" for number, row in enumerate(rows)))
            task = ["--task", str(path), "--split", "all", "--model", setting.model(T5), "--device", "cpu"]
            return [*DASBENCH, "run", "--decoder", "beam", *task, *flags]

        contenders = {
            "workers": partial(_decode_together, [line(2, "--workers", "2")], 2),
            "independent": partial(_decode_together, [line(1, "--name", name) for name in "ab"], 1),
        }
        ours, theirs = race(contenders, setting.repeats, own_clock=True).values()
    work = f"`--workers 2`, t5-small, {2 * len(examples)} × `cnndm`"
    print_row(work, "two independent runs of half", ours, theirs, "from the first document to the exit")
