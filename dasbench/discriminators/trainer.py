"""Training any discriminator for one round: its data set, its seed, its cache entry and its checkpoint."""

import random
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import asdict, dataclass, replace
from functools import partial
from pathlib import Path

import torch
from torch import Tensor

from dasbench.artifacts import Artifact
from dasbench.discriminators.checkpoints import Metadata, load, read_weights, same_model, weights_file
from dasbench.discriminators.fitting import training_guard
from dasbench.discriminators.normaliser import Normaliser
from dasbench.models.prompting import Source
from dasbench.plugins.decoder import ModelDecoder, Workbench
from dasbench.plugins.discriminator import Discriminator, Tokens, TrainingData, TrainingExample, Weights
from dasbench.progress import log
from dasbench.records import Example, Output

VERSION = 2
"""Raise it, and the DAS decoders' versions, with any change to this package that alters what is learnt."""


@dataclass(frozen=True)
class Trainer:
    """Trains a discriminator through the cache, whose keys hold all that the discriminator sees, whoever asks.

    Args:
        bench: The training decoder's workbench.
        decoder: Gives the prompt and the lengths.
        name: The discriminator's registered name, which its checkpoint records.
        discriminator: The discriminator, with its settings.
        train: The documents to learn from.
        held_out: The documents for early stopping and for the accuracy report.
    """

    bench: Workbench
    decoder: ModelDecoder
    name: str
    discriminator: Discriminator
    train: Sequence[Example]
    held_out: Sequence[Example]

    def learn(self, outputs: Sequence[Output], earlier: Artifact | None = None) -> Artifact:
        """Train a new checkpoint, or the `earlier` one further, against `outputs`, which cover `held_out`.

        If that changes nothing, the checkpoint stays as it was, with its accuracy and its count of rounds.
        """
        generator, settings = self.bench.generator, self.discriminator.training_settings()
        discriminator, metadata = type(self.discriminator)(**settings), self._metadata(outputs, earlier)

        def make(progress: Path) -> Artifact:
            data = self.data(outputs, earlier)
            log.info(f"{'Retraining' if earlier else 'Training'} the {self.name} discriminator.")
            with self._seeded(data.seed):
                if earlier is None:
                    model = discriminator.learn(data, progress)
                else:
                    model = discriminator.learn_again(load(discriminator, earlier, generator), data, progress)
                weights = discriminator.save(model)
                files, trained = weights_file(weights), replace(metadata, network=weights.config)
                if earlier and same_model(trained.into(Artifact(files)), earlier):
                    return earlier
                with torch.no_grad():
                    accuracy = _accuracy(discriminator.held_out_logits(model, data))
            return trained.into(Artifact(files, {"held_out": len(self.held_out), "accuracy": accuracy}))

        inputs = earlier.fingerprint if earlier else discriminator.depends_on()
        return self._cached(outputs, metadata, ["checkpoint", self.name, settings, inputs], make)

    def data(self, outputs: Sequence[Output], earlier: Artifact | None = None) -> TrainingData:
        """The data set that `learn` gives the discriminator, for the same arguments."""
        generator, metadata = self.bench.generator, self._metadata(outputs, earlier)
        reader, normaliser = self.decoder.reader(generator), Normaliser(**metadata.style)
        rng = random.Random(f"{self.bench.seed}/{metadata.rounds}")
        generated, seed = {output.id: output.tokens or (normaliser.end,) for output in outputs}, rng.getrandbits(31)

        def encode(text: str, source: Source) -> Tokens:
            return normaliser.tokens(generator, reader, text, source.document.source, metadata.max_tokens)

        def encoded(example: Example) -> TrainingExample:
            source = reader.read(example.document)
            return TrainingExample(source, encode(rng.choice(example.references), source), generated.get(example.id))

        train, held_out = (list(map(encoded, part)) for part in (self.train, self.held_out))
        cached = partial(self._cached_step, outputs, metadata, seed)
        return TrainingData(generator, train, held_out, metadata.max_tokens, metadata.rounds, seed, encode, cached)

    def _metadata(self, outputs: Sequence[Output], earlier: Artifact | None) -> Metadata:
        if earlier is not None:
            before = Metadata.of(earlier)
            return replace(before, rounds=before.rounds + 1)
        generator, discriminator = self.bench.generator, self.discriminator
        normaliser = Normaliser.of(generator, outputs, (text for one in self.train for text in one.references))
        return Metadata(
            kind=self.name,
            network={},
            model=generator.checkpoint.name,
            model_fingerprint=generator.checkpoint.fingerprint,
            style=asdict(normaliser if discriminator.adds_full_stops else replace(normaliser, closes=False)),
            max_tokens=self.decoder.max_tokens,
            rounds=0,
            alpha=discriminator.search.alphas[0],
            settings=discriminator.training_settings(),
        )

    def _cached_step(
        self, outputs: Sequence[Output], metadata: Metadata, seed: int, key: object, make: Callable[[Path], Weights]
    ) -> Weights:
        def stored(progress: Path) -> Artifact:
            with self._seeded(seed):
                weights = make(progress)
            return Artifact(weights_file(weights), weights.config)

        artifact = self._cached(outputs, metadata, ["step", key], stored)
        return read_weights(artifact, artifact.facts, self.bench.generator)

    def _cached(
        self, outputs: Sequence[Output], metadata: Metadata, key: object, make: Callable[[Path], Artifact]
    ) -> Artifact:
        reader = self.decoder.reader(self.bench.generator)
        data = [
            [[(one.id, one.source, one.references) for one in part] for part in (self.train, self.held_out)],
            [(output.id, output.tokens) for output in outputs],
            [reader.prompt, reader.chat, reader.limit, metadata.style, metadata.max_tokens, metadata.rounds],
        ]
        return self.bench.cached([VERSION, data, key], make, type(self.discriminator))

    @contextmanager
    def _seeded(self, seed: int) -> Iterator[None]:
        device = self.bench.generator.device
        with torch.random.fork_rng([device] if device.type == "cuda" else []), torch.enable_grad():
            torch.manual_seed(seed)
            with training_guard():
                yield


def _accuracy(logits: Sequence[Sequence[Tensor]]) -> list[list[float]]:
    """[token, accuracy, prefixes], by the mean of the two classes' rates among texts of at least that length.

    A logit of 0, as a forced first token has, is half right.
    """
    right = [
        [((1 + human.sign()) / 2).tolist() for human, _ in logits],
        [((1 - generated.sign()) / 2).tolist() for _, generated in logits],
    ]
    rows = []
    for place in range(min(max(map(len, side), default=0) for side in right)):
        sides = [[text[place] for text in side if place < len(text)] for side in right]
        rows.append([place + 1, round(sum(50 * sum(side) / len(side) for side in sides), 2), sum(map(len, sides))])
    return rows
