"""DAS with the self-training loop (Scialom et al. 2020, §4.2).

Beyond `das-single`, a round costs one search over the held-out documents and `round_limit` others, and a training.
"""

from collections.abc import Mapping
from dataclasses import replace
from typing import ClassVar

from dasbench import Artifact, Stage, Workbench, discriminators, log, setting

from .das_single import STEERING_COST, DasSingle
from .held_out import is_tuned, split_sizes

MOST_A_ROUND = 250
CHANCE_OF_ANOTHER_ROUND = 0.6


class DasRetrain(DasSingle):
    """DAS whose discriminator is retrained on the summaries that it has steered."""

    paper: ClassVar[Mapping[str, object]] = {**DasSingle.paper, "round_limit": 0}
    trains_as_das_single: ClassVar[bool] = True

    rounds: int = setting(3, "The most rounds of retraining; it stops once one does harm or nothing.", ge=1, le=100)
    round_limit: int | None = setting(
        None, "Training documents that a round decodes, 0 for all; by default what the discriminator needs.", ge=0
    )

    @property
    def trains(self) -> bool:
        """A given discriminator that was never retrained is where the loop starts."""
        given = self.given()
        return super().trains or (given is not None and discriminators.Metadata.of(given).rounds == 0)

    def round_size(self, documents: int) -> int:
        """How many of the training documents a round decodes, beside the held-out ones."""
        held_out, decoded = split_sizes(documents, self.plugin)
        if self.round_limit is None:
            return min(decoded - held_out, MOST_A_ROUND)
        return min(self.round_limit or documents, documents - held_out)

    def stages(self, documents: int) -> list[Stage]:
        (held_out, _), size = split_sizes(documents, self.plugin), self.round_size(documents)
        stages = [] if self.is_folder else super().stages(documents)
        if self.is_folder or not is_tuned(held_out, self.alphas):
            stages.append(Stage("Before retraining, held out", held_out, STEERING_COST))
        for number in range(1, self.rounds + 1):
            chance = CHANCE_OF_ANOTHER_ROUND ** (number - 1)
            stages += [
                Stage(f"Round {number}", size, STEERING_COST, chance),
                Stage(f"Round {number}, training", size, self.plugin.training_cost, chance),
                Stage(f"Round {number}, held out", held_out, STEERING_COST, chance),
            ]
        return stages

    def prepare(self, bench: Workbench) -> Artifact:
        held_out = self.hold_out(bench)
        train, trainer = held_out.train, self.trainer(held_out)
        size = self.round_size(len(bench.examples))
        kept = bench.artifact or super().prepare(bench)
        notes = kept.notes
        checked = bench.decode(self.steering, held_out.examples, kept, "Before retraining, held out")
        best = held_out.merit(checked)
        for number in range(1, self.rounds + 1):
            examples = [train[((number - 1) * size + place) % len(train)] for place in range(size)]
            outputs = bench.decode(self.steering, examples, kept, f"Round {number}")
            retrained = trainer.learn([*outputs, *checked], kept)
            if discriminators.same_model(retrained, kept):
                log.info(f"Round {number} changes nothing.")
                break
            checked = bench.decode(self.steering, held_out.examples, retrained, f"Round {number}, held out")
            merit = held_out.merit(checked)
            log.info(f"Round {number}: the held-out merit is {merit:.1f}, and the best before it {best:.1f}.")
            if merit < best - held_out.margin:
                if number == 1:
                    notes += ("Retraining made the held-out summaries worse, so the first discriminator is kept.",)
                break
            kept, best = retrained, max(best, merit)
        return replace(kept, notes=notes)
