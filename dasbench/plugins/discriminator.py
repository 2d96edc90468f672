"""The discriminator contract: learn to tell human summaries from generated ones, and score prefixes in a search."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, Literal

from dasbench.plugins.registry import Registry
from dasbench.plugins.settings import Plugin

if TYPE_CHECKING:
    from torch import Tensor

    from dasbench.models.generator import Generator
    from dasbench.models.prompting import Source
    from dasbench.search.scorer import CandidateScorer

Tokens = Sequence[int]


@dataclass(frozen=True, kw_only=True)
class SearchDefaults:
    """How DAS searches with a discriminator, unless the user sets otherwise.

    Args:
        alphas: The weights that tuning tries. The first is the default, and stays unless another is clearly better.
        k_rerank: Candidates that the discriminator scores at each step.
        ending: Which endings count as finished: those among the top beams, or all shortlisted ones.
        prune: Whether to drop hypotheses that score below a finished one.
    """

    alphas: tuple[float, ...] = (1.0, 0.5, 2.0)
    k_rerank: int = 10
    ending: Literal["top", "shortlist"] = "top"
    prune: bool = False


@dataclass(frozen=True)
class Weights:
    """A trained model as it is stored. Nothing is pickled.

    Args:
        tensors: Named tensors. They come back on the generator's device.
        config: JSON values, such as the model's sizes.
    """

    tensors: Mapping[str, Tensor]
    config: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class TrainingExample:
    """One document. Summaries are in the generator's tokens, from any forced first token to the end token or the cut.

    Args:
        source: The `document`, and the prompt's `tokens` as the generator reads them.
        human: A human summary, rewritten in the generator's typography.
        generated: The search's output, or None for a training document that this round did not decode.
    """

    source: Source
    human: Tokens
    generated: Tokens | None

    @property
    def summaries(self) -> list[Tokens]:
        """The human summary, then the generated one if there is one."""
        return [self.human] if self.generated is None else [self.human, self.generated]


@dataclass(frozen=True)
class TrainingData:
    """One round's data set.

    Args:
        generator: The model whose search is to be steered.
        train: The examples to learn from.
        held_out: Examples for early stopping and calibration. All have a generated summary.
        max_tokens: The length at which summaries are cut.
        round: 0 for the first training, then the number of the round of retraining.
        seed: For any random numbers that are not torch's.
        encode: `encode(text, source)` gives any text's tokens as a human summary's are made, for more negatives.
        cached: `cached(key, make)` gives the `Weights` of `make(progress)`, called once for this discriminator,
            this data and the JSON `key`. It keeps a costly step that several settings or decoders share.
    """

    generator: Generator
    train: Sequence[TrainingExample]
    held_out: Sequence[TrainingExample]
    max_tokens: int
    round: int
    seed: int
    encode: Callable[[str, Source], Tokens]
    cached: Callable[[object, Callable[[Path], Weights]], Weights]

    @property
    def decoded(self) -> list[TrainingExample]:
        """The training examples that have a generated summary."""
        return [example for example in self.train if example.generated is not None]


class Discriminator(Plugin, ABC):
    """A way to tell human summaries from generated ones (Scialom et al. 2020, §4).

    An instance holds only settings. What it learns is its *model*: any object, which is passed to and from its methods.
    """

    version: ClassVar[int] = 1
    """Raised when a built-in discriminator's results change. Anyone else's is known by its code."""
    search: ClassVar[SearchDefaults] = SearchDefaults()
    scoring_settings: ClassVar[tuple[str, ...]] = ()
    """The settings that only `scorer` reads. Changing them trains nothing again, and they apply to checkpoints too."""
    generated_limit: ClassVar[int | None] = None
    """The most training documents that need a generated summary in a round; None for all. Held-out ones have one."""
    held_out_limit: ClassVar[int] = 200
    """The most documents to hold out. Each is decoded for every α and every round."""
    training_cost: ClassVar[float] = 0.7
    """For the estimate of the time: what `learn` takes for a document, as a multiple of what beam search takes."""
    adds_full_stops: ClassVar[bool] = True
    """Whether a human summary that lacks its last full stop gets one, where the generator's have it."""

    @abstractmethod
    def learn(self, data: TrainingData, progress: Path) -> Any:
        """Train a new model against plain beam search's outputs, and return it.

        Args:
            data: The human and generated summaries. torch is already seeded.
            progress: A file in which training may save its state, to go on from after a kill.
        """

    @abstractmethod
    def learn_again(self, model: Any, data: TrainingData, progress: Path) -> Any:
        """Train `model` further against the outputs that it has steered, and return it. See `learn`."""

    @abstractmethod
    def scorer(self, model: Any, generator: Generator) -> CandidateScorer:
        """A scorer that gives log D(source, prefix) under `model`, for a search of `generator`."""

    def save(self, model: Any) -> Weights:
        """What to store of `model`. By default a model is a dict of tensors."""
        return Weights(model)

    def load(self, weights: Weights, generator: Generator) -> Any:
        """The model that `save` made `weights` of, for use with `generator`."""
        return dict(weights.tensors)

    def held_out_logits(self, model: Any, data: TrainingData) -> Sequence[Sequence[Tensor]]:
        """Optional, for the accuracy report: each held-out example's logits [tokens], human and then generated."""
        return []

    def check(self, generator: Generator, max_tokens: int, config: Mapping[str, Any] | None) -> None:
        """Optional: raise `DasbenchError` on what would fail later. `config` is that of any given checkpoint."""

    def depends_on(self) -> object:
        """Optional: a JSON value that changes with any other file that `learn` reads."""
        return None

    def training_settings(self) -> dict[str, Any]:
        """The settings that decide the model."""
        return {name: value for name, value in self.settings().items() if name not in self.scoring_settings}


DISCRIMINATORS = Registry("discriminator", Discriminator)  # type: ignore[type-abstract]
