"""Two workers against two independent runs, each with one thread."""

import json
import os
import subprocess
import tempfile
import time
from functools import partial

from commands import DASBENCH, flags_of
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
    if setting.device != "cpu":
        return
    count = setting.scaled(48)
    line = [*DASBENCH, "run", "--decoder", "beam", *flags_of(setting, T5, "cnndm", count)]
    # Nearly every article is cut to the same length, so that other documents are the same work.
    doubled = [*DASBENCH, "run", "--decoder", "beam", *flags_of(setting, T5, "cnndm", 2 * count), "--workers", "2"]
    contenders = {
        "workers": partial(_decode_together, [doubled], 2),
        "independent": partial(_decode_together, [[*line, "--name", name] for name in "ab"], 1),
    }
    ours, theirs = race(contenders, setting.repeats, own_clock=True).values()
    work = f"`--workers 2`, t5-small, {2 * count} × `cnndm`"
    print_row(work, f"two independent runs of {count}", ours, theirs, "from the first document to the exit")
