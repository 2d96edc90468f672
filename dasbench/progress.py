"""Messages and progress. Both go to stderr, and the `dasbench` logger's level silences both."""

from __future__ import annotations

import logging
import math
import re
import sys
import time
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import closing, suppress
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Self, TypeVar

from dasbench.schedule import Stage, TimeEstimator

if TYPE_CHECKING:
    from rich.progress import Progress as Bar

Item = TypeVar("Item")

log = logging.getLogger("dasbench")
SECONDS_BETWEEN_LINES, SECONDS_BETWEEN_DRAWS = 15, 0.25
SECONDS_TO_SETTLE, STEADY = 8, 1.2
"""No time is shown until the estimate has stayed within this factor for these seconds."""
SECONDS_TO_ESTIMATE, FAR = 40, 1.5
"""The total is given no sooner than this, and again once it is off by this factor."""
LONG = 30 * 60


def escape_controls(text: str) -> str:
    """Write out control characters, other than tabs and line feeds, so that `text` cannot steer a terminal."""
    return re.sub(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def say(message: str) -> None:
    """Write to stderr, which is looked up each time so that lines land above a live progress bar."""
    with suppress(OSError):  # A reader of the messages that went away must not stop the work.
        print(escape_controls(message), file=sys.stderr, flush=True)


class _Stderr(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(self.format(record))


log.addHandler(_Stderr())
log.setLevel(logging.INFO)
log.propagate = False


class Progress:
    """One display for all of a command's stages: a bar on a terminal, occasional lines in a log.

    Args:
        runs: Each run's stages, in order. Call `next_run` as each run begins.
        started: When the command began, by `time.monotonic`.
        advice: What to say if the whole will take long.
    """

    def __init__(self, runs: Sequence[Sequence[Stage]], started: float | None = None, advice: str = "") -> None:
        self.estimator, self.advice = TimeEstimator(runs), advice
        self.began = self.last_line = self.last_drawn = time.monotonic()
        self.started = started or self.began
        self.announces, self.announced, self.steady = started is not None, 0.0, False
        self.ends: deque[tuple[float, float]] = deque()
        self.loop: _Loop | None = None
        self.bar: Bar | None = None

    def __enter__(self) -> Self:
        self.token = _present.set(self)
        return self

    def __exit__(self, *details: object) -> None:
        _present.reset(self.token)
        self.close()

    def close(self) -> None:
        if self.bar:
            self.bar.stop()

    def next_run(self) -> None:
        self.estimator.next_run(time.monotonic())

    def track(self, items: Iterable[Item], label: str, total: int, documents: int | None) -> Iterator[Item]:
        now = time.monotonic()
        loop = self.loop = _Loop(label, total, now, self.estimator.enter(label, documents, now))
        try:
            self.last_drawn = -math.inf
            self.update()
            for item in items:
                yield item
                loop.done += 1
                self.update()
        finally:
            self.loop = None
        if loop.is_stage:
            self.estimator.leave(time.monotonic())

    def update(self) -> None:
        loop, now = self.loop, time.monotonic()
        if loop is None or now - self.last_drawn < SECONDS_BETWEEN_DRAWS:
            return
        self.last_drawn, fraction = now, min((loop.done + loop.ahead()) / max(loop.total, 1), 1)
        self.estimator.fraction = fraction if loop.is_stage else 0
        left = self.estimator.seconds_left(now)
        # Work that was not planned takes at least its own time, but says nothing of the stages that follow it.
        if fraction > 0 and not (loop.is_stage and left) and (left is not None or not self.estimator.has_more):
            left = max(left or 0, (now - loop.started) * (1 - fraction) / fraction)
        text = f"{loop.label}: {loop.done:,}/{loop.total:,}"
        if left is not None and self._is_steady(now, now + left):
            text += f"; {duration(left)} left in all"
            self._announce(now, now - self.started + left)
        else:
            left = None
        if sys.stderr.isatty():
            self._draw(text, None if left is None else (now - self.began) / (now - self.began + left))
        elif now - self.last_line >= SECONDS_BETWEEN_LINES:
            self.last_line = now
            log.info(text)

    def _is_steady(self, now: float, end: float) -> bool:
        """Whether the expected `end` has ever held still. The first ones rest on a warm-up, or on half a batch."""
        if not self.steady:
            self.ends.append((now, end))
            while len(self.ends) > 1 and now - self.ends[1][0] >= SECONDS_TO_SETTLE:
                self.ends.popleft()
            totals = [one - self.began for _, one in self.ends]
            self.steady = now - self.ends[0][0] >= SECONDS_TO_SETTLE and max(totals) <= STEADY * min(totals)
        return self.steady

    def _announce(self, now: float, total: float) -> None:
        """Give the total once, and again if it has moved far."""
        if not self.announces or now - self.started < SECONDS_TO_ESTIMATE:
            return
        if not self.announced or (not 1 / FAR < total / self.announced < FAR and now - self.last_line > 10):
            log.info(f"This will take about {duration(total)} in all. {self.advice * (total > LONG)}".strip())
            self.announced, self.last_line = total, now

    def _draw(self, text: str, fraction: float | None) -> None:
        from rich import progress
        from rich.console import Console

        if self.bar is None:
            columns = (
                progress.BarColumn(),
                progress.TaskProgressColumn(),
                progress.TextColumn("{task.description}", markup=False),
            )
            self.bar = progress.Progress(
                *columns, console=Console(stderr=True), transient=True, redirect_stdout=False, refresh_per_second=2
            )
            self.bar.add_task("", total=None)
            self.bar.start()
        known = {} if fraction is None else {"total": 1, "completed": fraction}
        self.bar.update(self.bar.task_ids[0], description=escape_controls(text), **known)  # type: ignore[arg-type]


@dataclass
class _Loop:
    label: str
    total: int
    started: float
    is_stage: bool
    done: int = 0
    ahead: Callable[[], float] = float


_present: ContextVar[Progress | None] = ContextVar("progress", default=None)


def track(items: Iterable[Item], label: str, total: int, documents: int | None = None) -> Iterator[Item]:
    """Yield `items`, showing the progress and the time left.

    Args:
        items: The work, such as batches.
        label: Shown beside the count. If a planned `Stage` has this name, these items are that stage.
        total: How many there are.
        documents: The stage's documents, where fewer are left than were planned.
    """
    progress = _present.get()
    if not log.isEnabledFor(logging.INFO) or (progress and progress.loop):
        yield from items
    elif progress:
        yield from progress.track(items, label, total, documents)
    else:
        with closing(Progress([])) as alone:
            yield from alone.track(items, label, total, documents)


def report_ahead(items: Callable[[], float]) -> None:
    """Tell the display how to ask how far the work is ahead of the finished items, as in a batch that is half done."""
    if (progress := _present.get()) and progress.loop:
        progress.loop.ahead = items
        progress.update()


def duration(seconds: float) -> str:
    minutes = round(seconds / 60)
    if seconds < 90:
        return f"{seconds:.0f} s"
    return f"{minutes} min" if minutes < 90 else f"{seconds / 3600:.1f} h"
