"""The paper's discriminator (Scialom et al. 2020, §5). A candidate costs one token's pass of the encoder."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar

from dasbench import (
    CandidateScorer,
    DasbenchError,
    Discriminator,
    SearchDefaults,
    TrainingData,
    TrainingExample,
    Weights,
    discriminators,
    locate,
    setting,
)

if TYPE_CHECKING:
    from torch import Tensor

    from dasbench import Generator

    from .network import PrefixLmNetwork


class PrefixLm(Discriminator):
    """The paper's discriminator: a pretrained BERT or RoBERTa that reads the source and classifies each prefix."""

    version: ClassVar = 3
    training_cost: ClassVar = 3.0
    search: ClassVar = SearchDefaults(alphas=(4.0, 2.0), k_rerank=20, ending="shortlist", prune=True)

    encoder: str = setting("sentence-transformers/all-MiniLM-L6-v2", "The BERT or RoBERTa to start from.")
    reads_source: bool = setting(True, "Whether it sees the source.")

    def depends_on(self) -> object:
        return locate(self.encoder).fingerprint

    def check(self, generator: Generator, max_tokens: int, config: Mapping[str, Any] | None) -> None:
        if config is None:
            discriminators.check_encoder(locate(self.encoder), max_tokens)
        elif max_tokens > config["max_tokens"]:
            raise DasbenchError(f"This prefix-lm checkpoint needs max_tokens={config['max_tokens']} or less.")

    def learn(self, data: TrainingData, progress: Path) -> PrefixLmNetwork:
        from .network import PrefixLmNetwork

        model = PrefixLmNetwork.pretrained(self.encoder, data.generator, data.max_tokens, self.reads_source)
        return self.learn_again(model, data, progress)

    def learn_again(self, model: PrefixLmNetwork, data: TrainingData, progress: Path) -> PrefixLmNetwork:
        def loss(batch: Sequence[TrainingExample]) -> Tensor:
            return discriminators.discriminator_loss(model.logits(data.generator, batch))

        schedule = discriminators.Schedule(learning_rate=1e-4, batch_size=8, epochs=5, weight_decay=0.01)
        discriminators.fit(model, loss, data.decoded, data.held_out, schedule, data.seed, progress)
        return model

    def held_out_logits(self, model: PrefixLmNetwork, data: TrainingData) -> list[Sequence[Tensor]]:
        return [model.logits(data.generator, [example])[0] for example in data.held_out]

    def scorer(self, model: PrefixLmNetwork, generator: Generator) -> CandidateScorer:
        return model.scorer(generator)

    def save(self, model: PrefixLmNetwork) -> Weights:
        return Weights(model.state_dict(), model.config)

    def load(self, weights: Weights, generator: Generator) -> PrefixLmNetwork:
        from .network import PrefixLmNetwork

        return PrefixLmNetwork.stored(weights).to(generator.device)
