"""The held-out training documents, and the criterion by which a decoder that trains chooses among its variants."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import cached_property

from dasbench import Artifact, Decoder, Discriminator, Example, Output, Prediction, Stage, Workbench, log

from .beam import Beam

BEAM_STAGE = "Beam search on the training documents"
LEAST_TO_TUNE = 50
NOISE = 10.0
"""About the standard deviation of one document's difference in merit between two variants."""
FREE_NOVELTY = 5.0
"""The points of novel bigrams, above plain beam search's, that cost nothing."""
POINTS_FOR_THE_LENGTH = 5.0
"""What it costs to miss the human length by the whole of it."""
POINTS_FOR_REPETITION = 0.25
HABITS = ("length", "repetition")


def split_sizes(documents: int, discriminator: Discriminator) -> tuple[int, int]:
    """How many training documents are held out, and how many plain beam search decodes, those included."""
    held_out, limit = min(max(2, documents // 5), discriminator.held_out_limit), discriminator.generated_limit
    return held_out, documents if limit is None else min(held_out + limit, documents)


def training_stages(documents: int, decoder: Beam, name: str, discriminator: Discriminator) -> list[Stage]:
    """Plain beam search, then the first training of the discriminator `name`. Decoders share both."""
    held_out, decoded = split_sizes(documents, discriminator)
    beam = [getattr(decoder, setting) for setting in Beam.setting_names()]
    training = [beam, name, discriminator.training_settings()]
    return [
        Stage(BEAM_STAGE, decoded, key=[beam, decoded]),
        Stage(f"Training {name}", documents - held_out, discriminator.training_cost, key=training),
    ]


def is_tuned(held_out: int, values: Sequence[float]) -> bool:
    return len(values) > 1 and held_out >= LEAST_TO_TUNE


def tuning_stages(held_out: int, name: str, values: Sequence[float], cost: float, key: object) -> list[Stage]:
    """The searches of `HeldOut.tune`, each of which costs `cost` plain ones."""
    tried = values if is_tuned(held_out, values) else ()
    return [Stage(f"Trying {name}={value:g}", held_out, cost, key=[key, value]) for value in tried]


class HeldOut:
    """Holds out a fifth of the training documents as `examples`; the rest are `train`.

    Args:
        bench: The training decoder's workbench.
        decoder: Gives plain beam search its settings.
        discriminator: Limits how many are held out, and how many of `train` plain beam search decodes.
    """

    def __init__(self, bench: Workbench, decoder: Beam, discriminator: Discriminator) -> None:
        count, decoded = split_sizes(len(bench.examples), discriminator)
        self.bench, self.examples, self.train = bench, bench.examples[:count], bench.examples[count:]
        self.decoded = bench.examples[:decoded]
        self.beam = Beam(**{name: getattr(decoder, name) for name in Beam.setting_names()})
        self.margin = NOISE / math.sqrt(count)

    @cached_property
    def beam_outputs(self) -> list[Output]:
        """Plain beam search's outputs for `decoded`."""
        return self.bench.decode(self.beam, self.decoded, None, BEAM_STAGE)

    @cached_property
    def _human(self) -> dict[str, float]:
        """Over all the training documents, which is far less noisy than over the held-out ones."""
        return _figures(self.bench.examples, [example.references[0] for example in self.bench.examples], *HABITS)

    @cached_property
    def _beam(self) -> dict[str, float]:
        return _figures(self.examples, [output.text for output in self.beam_outputs[: len(self.examples)]], "novelty")

    def merit(self, outputs: Sequence[Output]) -> float:
        """ROUGE-1 plus ROUGE-2 of `outputs`, one for each held-out document, less what readers hold against them.

        Steering raises ROUGE and invention together. The share of bigrams that the source lacks tracks invention, in
        any language and at no cost, so its rise over plain beam search's is charged. So are a wrong length, and more
        repeated trigrams than the humans have.
        """
        ours = _figures(self.examples, [output.text for output in outputs], "rouge", "novelty", *HABITS)
        return (
            ours["rouge1"]
            + ours["rouge2"]
            - max(0.0, ours["nov2"] - self._beam["nov2"] - FREE_NOVELTY)
            - POINTS_FOR_THE_LENGTH * abs(ours["len"] / max(self._human["len"], 1) - 1)
            - POINTS_FOR_REPETITION * max(0.0, ours["rep3"] - self._human["rep3"])
        )

    def tune(self, name: str, variants: Mapping[float, Artifact], decoder: Decoder) -> Artifact:
        """The variant with the most merit. The first is the default, and another must beat it by `margin`.

        Args:
            name: The setting that is tuned, for messages.
            variants: An artifact for each of its values.
            decoder: Decodes the held-out documents with each.
        """
        default = next(iter(variants))
        if len(variants) == 1:
            return variants[default]
        if len(self.examples) < LEAST_TO_TUNE:
            note = f"{len(self.examples)} held-out documents are too few to tune on: {name} stays {default:g}."
            return replace(variants[default], notes=(note,))
        merits = {
            value: self.merit(self.bench.decode(decoder, self.examples, variant, f"Trying {name}={value:g}"))
            for value, variant in variants.items()
        }
        log.info("Held-out merit: " + ", ".join(f"{merit:.1f} at {name}={value:g}" for value, merit in merits.items()))
        return variants[max(merits, key=lambda value: merits[value] + self.margin * (value == default))]


def _figures(examples: Sequence[Example], texts: Sequence[str], *metrics: str) -> dict[str, float]:
    from dasbench import Scorer  # It needs numpy, which `dasbench list` does without.

    rows = [Prediction(one.id, one.source, one.references, text) for one, text in zip(examples, texts, strict=True)]
    scores = Scorer(list(metrics)).score(rows)
    return {name: estimate.value or 0.0 for name, estimate in scores.metrics.items()}
