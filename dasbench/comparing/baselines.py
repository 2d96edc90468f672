"""The gate's baseline file: a line of statistics for each document, and no text."""

import base64
import json
import re
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np

from dasbench.comparing.systems import System
from dasbench.errors import DasbenchError
from dasbench.scoring.scores import Fingerprints, Scores, Statistics
from dasbench.stats.bootstrap import Estimate
from dasbench.storage import check_version, read_versioned, write_atomically

FORMAT_VERSION = 1
DIGITS = 6
_MARK = re.compile(rb'"dasbench"\s*:\s*"baseline"')


def is_baseline(path: Path) -> bool:
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return bool(_MARK.search(file.read(4096)))


def write_baseline(system: System, path: Path) -> Path:
    """Only an earlier baseline is ever replaced."""
    if path.exists() and (path.is_dir() or path.stat().st_size) and not is_baseline(path):
        raise DasbenchError(f"{path} exists and is not a baseline. Give another path, such as baseline.json.")
    if is_baseline(path) and (version := re.search(rb'"format_version"\s*:\s*(\d+)', path.read_bytes())):
        check_version(path, int(version[1]), FORMAT_VERSION)
    scores = system.scores
    head = {
        "dasbench": "baseline",
        "format_version": FORMAT_VERSION,
        "system": system.label,
        "signature": scores.signature,
        "tokenizer": scores.tokenizer,
        "empty_outputs": scores.empty_outputs,
        "metrics": {name: asdict(estimate) for name, estimate in scores.metrics.items()},
        "statistics": {
            name: {"settings": part.settings, "signature": part.signature, "better": part.better}
            for name, part in scores.statistics.items()
        },
    }
    digests = np.hstack(list(vars(scores.fingerprints).values()))
    tables = [part.rows.tolist() for part in scores.statistics.values()]
    documents = (
        _json([id, base64.b64encode(digest.tobytes()).decode(), *([*map(_short, row)] for row in rows)])
        for id, digest, *rows in zip(scores.ids, digests, *tables, strict=True)
    )
    lines = [f"{_json(key)}: {_spread(value)}," for key, value in head.items()]
    write_atomically(path, "\n".join(["{", *lines, '"documents": [', ",\n".join(documents), "]}", ""]))
    return path


def _json(value: object) -> str:
    return json.dumps(value, separators=(",", ":"), allow_nan=False, default=str)


def _spread(value: object) -> str:
    """A line for each entry, so that a diff shows which value moved."""
    if not isinstance(value, dict):
        return _json(value)
    return "{\n" + ",\n".join(f" {_json(key)}: {_json(entry)}" for key, entry in value.items()) + "\n}"


def _short(number: float) -> float:
    return int(number) if number.is_integer() else float(f"{number:.{DIGITS}g}")


def read_baseline(path: Path) -> System:
    def parse(stored: dict[str, Any]) -> System:
        return System(str(stored["system"]), str(stored["system"]), path, _restore(stored), None)

    return read_versioned(path, FORMAT_VERSION, parse, "Restore the baseline, or write it again with --update.")


def _restore(stored: dict[str, Any]) -> Scores:
    ids, digests, *columns = zip(*stored["documents"], strict=True)
    joined = np.frombuffer(b"".join(map(base64.b64decode, digests)), dtype=np.uint8).reshape(len(ids), 3, 8)
    statistics = {
        name: Statistics(name=name, rows=np.array(column, dtype=np.float64), **fields)
        for (name, fields), column in zip(stored["statistics"].items(), columns, strict=True)
    }
    if not all(part.rows.ndim == 2 and np.isfinite(part.rows).all() for part in statistics.values()):
        raise ValueError("its statistics are not all numbers")
    return Scores(
        signature=stored["signature"],
        metrics={name: Estimate(**stored["metrics"][name]) for part in statistics.values() for name in part.better},
        human={},
        empty_outputs=stored["empty_outputs"],
        notes=(),
        tokenizer=stored["tokenizer"],
        scorer_fingerprint="",
        ids=ids,
        fingerprints=Fingerprints(*(joined[:, kind].copy() for kind in range(3))),
        statistics=statistics,
    )


def unrounded(baseline: Scores, run: Scores) -> Scores:
    """`baseline` with the run's exact numbers wherever the two differ only by the file's rounding."""
    statistics = {}
    for name, part in baseline.statistics.items():
        exact = run.statistics[name].rows
        if exact.shape != part.rows.shape:
            raise DasbenchError(f"The baseline's '{name}' counts other things than the run's. Write it again.")
        equal = np.isclose(part.rows, exact, rtol=5.1 * 10.0**-DIGITS, atol=0)
        statistics[name] = replace(part, rows=np.where(equal, exact, part.rows))
    return replace(baseline, statistics=statistics)
