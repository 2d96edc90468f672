"""The likelihood ratio between the generator with a LoRA, trained on the human summaries, and the generator itself.

That ratio is the logit of the best possible discriminator (Goodfellow et al. 2014). Training costs two passes of the
decoder over the human summaries. In a search, each hypothesis is run twice, on the same weights and source cache.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, ClassVar

from dasbench import CandidateScorer, Discriminator, SearchDefaults, TrainingData, Weights

from .settings import LoraSettings

if TYPE_CHECKING:
    from torch import Tensor

    from dasbench import Generator, Lora

    from .calibration import Calibration


@dataclass(frozen=True)
class AdapterModel:
    lora: Lora
    calibration: Calibration


class Adapter(Discriminator, LoraSettings):
    """The likelihood ratio between the generator with a LoRA, trained on human summaries, and the generator itself."""

    version: ClassVar = 2
    search: ClassVar = SearchDefaults(alphas=(0.8, 0.6, 1.0), k_rerank=100, ending="shortlist", prune=True)
    generated_limit: ClassVar = 0
    held_out_limit: ClassVar = 100
    training_cost: ClassVar = 1.0

    def learn(self, data: TrainingData, progress: Path) -> AdapterModel:
        from .calibration import calibrate
        from .training import load_lora, train_lora

        weights = data.cached(self.training_settings(), lambda progress: train_lora(self, data, progress))
        lora = load_lora(weights, data.generator)
        return AdapterModel(lora, calibrate(lora, data))

    def learn_again(self, model: AdapterModel, data: TrainingData, progress: Path) -> AdapterModel:
        from .calibration import recalibrate

        return replace(model, calibration=recalibrate(model.calibration, data))

    def scorer(self, model: AdapterModel, generator: Generator) -> CandidateScorer:
        from .scorer import LikelihoodRatio

        return LikelihoodRatio(model.lora, model.calibration, generator)

    def held_out_logits(self, model: AdapterModel, data: TrainingData) -> list[Sequence[Tensor]]:
        from .scorer import log_ratios

        return log_ratios(model.lora, data.generator, data.held_out)

    def save(self, model: AdapterModel) -> Weights:
        return Weights(model.lora.state_dict(), asdict(model.calibration))

    def load(self, weights: Weights, generator: Generator) -> AdapterModel:
        from .calibration import Calibration
        from .training import load_lora

        return AdapterModel(load_lora(weights, generator), Calibration(**weights.config))
