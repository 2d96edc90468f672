"""Real processes that start quickly: each is forked from a server that has imported torch and transformers."""

import faulthandler
import json
import multiprocessing
import os
import runpy
import signal
import sys
import tempfile
import time
from pathlib import Path

PATIENCE = 90
FAULTY = Path(__file__).with_name("faulty_decoders.py")

_context = multiprocessing.get_context("forkserver")
_context.set_forkserver_preload(
    ["dasbench.models.loading", "transformers.models.bart.modeling_bart", "nltk.stem.porter", "dasbench.runs.runner"]
)


class Process:
    """`python -m MODULE ARGUMENTS` in a process group of its own, after a call of `first`."""

    def __init__(self, *arguments, module="dasbench", cwd=None, env=None, first=None):
        self.logs = tempfile.TemporaryDirectory()
        environment = {**os.environ, **(env or {})}
        details = module, [*map(str, arguments)], self.logs.name, cwd or Path.cwd(), environment, first
        self.process = _context.Process(target=_main, args=details)
        self.process.start()
        self.pid = self.process.pid

    def __enter__(self):
        return self

    def __exit__(self, *details):
        self.process.kill()
        self.process.join()

    def wait(self):
        with self:
            self.process.join(PATIENCE)
            assert self.process.exitcode is not None, f"it still runs: {self.err}"
        return self.process.exitcode

    def until(self, condition):
        return until(lambda: condition() or self._alive())

    def _alive(self):
        assert self.process.is_alive(), self.err

    @property
    def err(self):
        path = Path(self.logs.name, "2")
        return path.read_text() if path.exists() else ""

    def json(self):
        assert (code := self.wait()) == 0, f"exit {code}: {self.err}"
        return json.loads(Path(self.logs.name, "1").read_text())


def _main(module, arguments, logs, cwd, environment, first):
    os.setsid()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits that it is ignored.
    os.chdir(cwd)
    os.environ.update({name: str(value) for name, value in environment.items()})
    for stream in 1, 2:
        os.dup2(os.open(Path(logs, str(stream)), os.O_WRONLY | os.O_CREAT | os.O_APPEND), stream)
    faulthandler.enable()
    sys.argv = [module, *arguments]
    if first:
        first()
    runpy.run_module(module, run_name="__main__")


def until(condition):
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return result


def flags(options):
    """The command line for the keywords of `dasbench.run`."""
    settings = [("--set", f"{key}={value}") for key, value in options.get("settings", {}).items()]
    plugins = [("--plugin", path) for path in options.get("plugins", ())]
    others = [(f"--{k.replace('_', '-')}", v) for k, v in options.items() if k not in ("settings", "plugins")]
    return [str(part) for pair in [*settings, *plugins, *others] for part in pair]


def written(folder):
    """Each output in a run's file, in the file's order."""
    rows = map(json.loads, Path(folder, "outputs.jsonl").read_text().splitlines())
    return [(row["id"], row["output"], row["tokens"]) for row in rows]


def lines_under(folder):
    return sum(path.read_bytes().count(b"\n") for path in folder.glob("*/outputs.jsonl"))


def held(folder):
    """The ids of the processes in which the decoder `held` waits."""
    return [int(path.suffix[1:]) for path in folder.glob("waiting.*")]
