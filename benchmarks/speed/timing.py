"""Timing contenders in turn, so that a machine's drift falls on all of them alike."""

import statistics
import sys
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

import torch

ENOUGH_SECONDS = 35
"""A contender that has taken this long in all is not run again."""


@dataclass
class Timing:
    seconds: list[float] = field(default_factory=list)
    result: Any = None

    @property
    def median(self) -> float:
        return statistics.median(self.seconds)

    def __str__(self) -> str:
        spread = f"{min(self.seconds):.3g}–{max(self.seconds):.3g}" if len(self.seconds) > 1 else "once"
        return f"{self.median:.3g} ({spread})"


def race(
    contenders: dict[str, Callable[[], Any]],
    repeats: int,
    own_clock: bool = False,
    per: Callable[[Any], float] = lambda result: 1,
) -> dict[str, Timing]:
    """With `own_clock`, each contender returns its seconds. Times are divided by `per` of the result."""
    timings = {name: Timing() for name in contenders}
    for _ in range(repeats):
        for name, work in contenders.items():
            if sum(timings[name].seconds) >= ENOUGH_SECONDS:
                continue
            started = time.perf_counter()
            timings[name].result = work()
            if torch.cuda.is_available():
                torch.cuda.synchronize()
            seconds = timings[name].result if own_clock else time.perf_counter() - started
            timings[name].seconds.append(seconds / per(timings[name].result))
            print(f"  {name}: {timings[name].seconds[-1]:.2f} s", file=sys.stderr, flush=True)
    return timings


def print_row(work: str, against: str, ours: Timing, theirs: Timing, note: str = "") -> None:
    print(f"| {work} | {against} | {ours} | {theirs} | {theirs.median / ours.median:.2f}× | {note} |", flush=True)


HEADER = "| work | against | ours, s | theirs, s | theirs / ours | note |\n| --- | --- | --- | --- | --- | --- |"
