"""Timing contenders in turn, so that a machine's drift falls on all of them alike."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)
    result: Any = None

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        return f"{self.median:.3g} ({min(self.seconds):.3g}–{max(self.seconds):.3g})"


def race(contenders: dict[str, Callable[[], Any]], repeats: int) -> dict[str, Timing]:
    timings = {name: Timing() for name in contenders}
    for _ in range(repeats):
        for name, work in contenders.items():
            started = time.perf_counter()
            timings[name].result = work()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            timings[name].seconds.append(time.perf_counter() - started)
            print(f"  {name}: {timings[name].seconds[-1]:.2f} s", file=sys.stderr, flush=True)
    return timings


def print_row(work: str, against: str, ours: Timing, theirs: Timing, note: str = "") -> None:
    print(f"| {work} | {against} | {ours} | {theirs} | {theirs.median / ours.median:.2f}× | {note} |", flush=True)


HEADER = "| work | against | ours, s | theirs, s | theirs / ours | note |\n| --- | --- | --- | --- | --- | --- |"
