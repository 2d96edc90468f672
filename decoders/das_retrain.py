"""DAS with the self-training loop (Scialom et al. 2020, §4.2).

Beyond `das-single`, a round costs one search over `round_limit` training documents and the held-out ones.
"""

import math
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import ClassVar

from dasbench import Artifact, Example, Output, Workbench, discriminators, log, setting

from .das_single import LEAST_TO_TUNE, DasSingle

NOISE = 0.04
"""A round is given up only if its distance to human exceeds the best by more than this."""


class DasRetrain(DasSingle):
    """DAS whose discriminator is retrained on the summaries that it has steered."""

    paper: ClassVar[Mapping[str, object]] = {**DasSingle.paper, "round_limit": 0}

    rounds: int = setting(3, "The most rounds of retraining; it stops sooner once one does harm.", ge=1, le=100)
    round_limit: int = setting(250, "Training documents that each round decodes; 0 for all.", ge=0)

    @property
    def trains(self) -> bool:
        """A given discriminator that was never retrained is where the loop starts."""
        given = self.given()
        return super().trains or (given is not None and discriminators.Saved.of(given).rounds == 0)

    def prepare(self, bench: Workbench) -> Artifact:
        train, held_out = self.divide(bench)
        size = min(self.round_limit or len(train), len(train))
        log.info(f"DAS will retrain its first discriminator up to {self.rounds} times, on {size:,} documents each.")
        first = bench.artifact or super().prepare(bench)
        judge = self.judge(bench) if len(held_out) >= LEAST_TO_TUNE else None

        current, kept, nearest = first, first, math.inf
        for number in range(1, self.rounds + 1):
            examples = [train[((number - 1) * size + place) % len(train)] for place in range(size)]
            current = self.retrain(bench, current, examples, held_out, f"Round {number}")
            if judge is not None:
                distance = judge.distance(self.steered(bench, held_out, current, f"Round {number}, checking"))
                log.info(f"Round {number}: the held-out distance to human is {distance:.3f}.")
                if distance > nearest + NOISE:
                    break
                nearest = min(nearest, distance)
            kept = current
        return Artifact(kept.files, kept.facts, first.notes)

    def retrain(
        self,
        bench: Workbench,
        current: Artifact,
        examples: Sequence[Example],
        held_out: Sequence[Example],
        label: str,
    ) -> Artifact:
        outputs: list[Output] = self.steered(bench, examples, current, label)
        outputs += self.steered(bench, held_out, current, f"{label}, held out")

        def make(progress: Path) -> Artifact:
            return self.trainer(bench).again(current, outputs, progress)

        texts = [(output.id, output.tokens) for output in outputs]
        return bench.cached([current.fingerprint, texts, self.plain().settings()], make)
