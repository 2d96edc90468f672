"""Fine-tuning as DAS's rival: `adapter`'s LoRA alone (Hu et al. 2021), with no generator beside it and no calibration.

It shares that discriminator's cached training, held-out documents and criterion. A step costs what `beam`'s does.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, fields
from typing import TYPE_CHECKING, Any

from dasbench import Artifact, Context, Document, Output, Stage, Workbench, discriminators, setting

from .adapter import Adapter
from .adapter.settings import LoraSettings
from .beam_rules import BeamRules
from .held_out import HeldOut, split_sizes, training_stages, tuning_stages

if TYPE_CHECKING:
    from dasbench import Generator

PENALTIES = (0.6, 0.3, 0.9)
"""The default, then what else tuning tries: as many as `adapter` has values of α."""
PENALTY_FILE = "length_penalty.txt"


@dataclass(frozen=True)
class _AdaptedContext:
    generator: Generator
    seed: int
    artifact: Artifact | None = None


class Finetuned(BeamRules, LoraSettings):
    """The generator with a LoRA trained on the human summaries, under a tuned length penalty and n-gram blocking."""

    version = 3
    least_training = 8

    length_penalty: float | None = setting(  # type: ignore[assignment]
        None, "The penalty's exponent; by default tuned on held-out documents.", ge=-10, le=10
    )

    @property
    def adapter(self) -> Adapter:
        return Adapter(**{field.name: getattr(self, field.name) for field in fields(LoraSettings)})

    def depends_on(self) -> object:
        return self.adapter.version

    @property
    def penalties(self) -> Sequence[float]:
        return PENALTIES if self.length_penalty is None else (self.length_penalty,)

    def stages(self, documents: int) -> list[Stage]:
        tuning = tuning_stages(
            split_sizes(documents, self.adapter)[0], "length_penalty", self.penalties, 1, self.settings()
        )
        return training_stages(documents, self, "adapter", self.adapter) + tuning

    def prepare(self, bench: Workbench) -> Artifact:
        held_out = HeldOut(bench, self, self.adapter)
        trainer = discriminators.Trainer(bench, self, "adapter", self.adapter, held_out.train, held_out.examples)
        trained = trainer.learn(held_out.beam_outputs)
        variants = {
            penalty: Artifact({**trained.files, PENALTY_FILE: str(penalty).encode()}, {"length_penalty": penalty})
            for penalty in self.penalties
        }
        return held_out.tune("length_penalty", variants, self)

    def decode(self, documents: Sequence[Document], context: Context) -> Iterator[Output]:
        assert context.artifact is not None
        lora = discriminators.load(self.adapter, context.artifact, context.generator).lora
        generator = context.generator.with_adapter(lora)
        rules: dict[str, Any] = {name: getattr(self, name) for name in ("beams", "penalty", "block_ngram")}
        rules["length_penalty"] = float(context.artifact.files[PENALTY_FILE])
        # The likeliest summary under a model of human ones is often the empty one.
        least = min(2 + (generator.format.forced_first is not None), self.max_tokens)
        rules["min_tokens"] = max(self.min_tokens, least)
        return self.search(documents, _AdaptedContext(generator, context.seed), block_controls=True, **rules)
