"""The stages of a command, and how long the rest of them will take."""

from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass, replace

LEAST_TO_TRUST = 0.05
"""The share of a stage from which its own rate counts for more than that of the earlier ones."""


@dataclass(frozen=True)
class Stage:
    """One step of a decoder's work, for the plan and the estimate of the time that a command prints.

    Args:
        name: The `label` that the decoder will give `bench.decode` for it, or any name for other work.
        documents: How many documents it handles.
        cost: Its time for one document, as a multiple of that of a plain search with the decoder's beams.
        chance: How likely it is to be needed, as for a later round of a loop that may stop.
        key: Stages with equal keys, other than None, are one piece of cached work, and are planned once.
    """

    name: str
    documents: int
    cost: float = 1.0
    chance: float = 1.0
    key: object = None

    @property
    def work(self) -> float:
        """Its time, in plain searches of one document."""
        return self.documents * self.cost


class TimeEstimator:
    """Measures the seconds for a unit of work, and applies them to the stages to come.

    Times are the caller's, so nothing here reads a clock.
    """

    def __init__(self, runs: Sequence[Sequence[Stage]]) -> None:
        self.later_runs = deque(runs)
        self.stages: deque[Stage] = deque()
        """What is left of the present run. The first is under way."""
        self.stage_started = self.fraction = 0.0
        self.seconds_measured = self.work_measured = 0.0

    @property
    def has_more(self) -> bool:
        """Whether any stage is planned after the present one."""
        return len(self.stages) > 1 or any(self.later_runs)

    def next_run(self, now: float) -> None:
        self.stages = deque(self.later_runs.popleft())
        self.stage_started, self.fraction = now, 0.0

    def enter(self, name: str, documents: int | None, now: float) -> bool:
        """Go on to the stage of this name, if there is one. Those before it were cached, or are done."""
        if name not in [stage.name for stage in self.stages]:
            return False
        while self.stages[0].name != name:
            self.stages.popleft()
        self.stages[0] = replace(self.stages[0], documents=documents or self.stages[0].documents)
        self.stage_started, self.fraction = now, 0.0
        return True

    def leave(self, now: float) -> None:
        """End the stage that `enter` began."""
        if work := self.stages.popleft().work:
            self.seconds_measured += now - self.stage_started
            self.work_measured += work
        self.stage_started, self.fraction = now, 0.0

    def seconds_left(self, now: float) -> float | None:
        """None until some work has been measured."""
        present, *later = [*(list(self.stages) or [Stage("", 0)]), *(stage for run in self.later_runs for stage in run)]
        spent, done = now - self.stage_started, self.fraction * present.work
        work = self.work_measured + done
        if not work:
            return None
        rate = (self.seconds_measured + (spent if done else 0)) / work
        if self.fraction >= LEAST_TO_TRUST or (self.fraction and not self.work_measured):
            own = spent * (1 - self.fraction) / self.fraction
        else:
            own = max(present.work * rate - spent, 0)
        return own + rate * sum(stage.chance * stage.work for stage in later)
