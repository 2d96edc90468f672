"""What the likelihood ratio cannot know: how the *search's* outputs differ from the humans' in length and repetition.

The likeliest text under a model of human summaries is shorter and more repetitive than a typical one. Each term here
is fitted to human summaries against generated ones: first beam search's, then in each round DAS's own.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import torch

from dasbench import Lora, Source, TrainingData, discriminators

from .repetition import LONGEST, repeat_lengths

REPEAT_GAIN = 2.0
"""The log ratio of the counts would correct a sampler. A search takes the likeliest token, and needs more."""


@dataclass(frozen=True)
class Calibration:
    """Penalties are in nats a token, and lengths in the generator's tokens."""

    length_fit: Sequence[float]
    """The slope and intercept of a human summary's length against the logarithm of its source's."""
    length_range: Sequence[float]
    """The bounds of that prediction: those that it has on the training documents."""
    length_shift: float
    """What the search must aim beyond the human length to reach it."""
    short_penalty: float
    """For each token by which an ending comes before the length aimed at."""
    long_penalty: float
    """For each token past it."""
    repeat_penalties: Sequence[float]
    """For a token that repeats an n-gram, by n from 0 to `LONGEST`."""
    blank_tokens: Sequence[int]
    """Those that stand for no visible text. A summary of these alone cannot end."""

    def human_length(self, source: Source) -> float:
        (slope, intercept), (least, most) = self.length_fit, self.length_range
        return min(max(slope * math.log(len(source.uncut)) + intercept, least), most)


def calibrate(lora: Lora, data: TrainingData) -> Calibration:
    """The first calibration, against beam search's outputs."""
    examples = [*data.train, *data.held_out]
    sizes, lengths = np.log([len(one.source.uncut) for one in examples]), [len(one.human) for one in examples]
    slope = float(np.mean((sizes - sizes.mean()) * lengths) / (sizes.var() + 1 / len(examples)))
    intercept = float(np.mean(lengths) - slope * sizes.mean())
    # An early ending saves the cost of the tokens that it leaves out. Charging their mean cost makes lengths compete.
    with torch.no_grad():
        sources, generated = [one.source for one in data.held_out], [one.summaries[1] for one in data.held_out]
        token_cost = -torch.cat(data.generator.log_probs(sources, generated, lora)).mean().item()
    calibration = Calibration(
        length_fit=[slope, intercept],
        length_range=sorted(float(slope * size + intercept) for size in (sizes.min(), sizes.max())),
        length_shift=0.0,
        short_penalty=token_cost,
        long_penalty=0.0,
        repeat_penalties=[0.0] * (LONGEST + 1),
        blank_tokens=[n for n, text in enumerate(discriminators.token_pieces(data.generator)) if not text.strip()],
    )
    return _with_repetition(calibration, data)


def recalibrate(calibration: Calibration, data: TrainingData) -> Calibration:
    """Correct what DAS's own outputs still get wrong. A difference that is within noise changes nothing."""
    return _with_repetition(_with_length(calibration, data), data)


def _with_length(old: Calibration, data: TrainingData) -> Calibration:
    decoded = [*data.decoded, *data.held_out]
    expected = np.array([old.human_length(one.source) for one in decoded])
    excess = np.array([len(one.summaries[1]) for one in decoded]) - expected
    if abs(excess.mean()) <= excess.std() / math.sqrt(len(excess)):
        return old
    tail = 0.0
    if excess.mean() > 0:
        # With exponential tails past the expected length, this is the slope of the log density ratio.
        human = np.array([len(one.human) - old.human_length(one.source) for one in (*data.train, *data.held_out)])
        tail = max(0.0, 1 / _mean_overshoot(human) - 1 / _mean_overshoot(excess))
    return replace(
        old,
        length_shift=old.length_shift - float(excess.mean()),
        short_penalty=old.short_penalty * float(expected.mean() / (expected + excess).mean()),
        long_penalty=old.long_penalty + tail,
    )


def _mean_overshoot(excess: np.ndarray) -> float:
    return float((excess[excess > 0].sum() + 1) / ((excess > 0).sum() + 1))


def _with_repetition(old: Calibration, data: TrainingData) -> Calibration:
    """Add the log ratio of each kind of repeat's count to what the humans would have had at the same positions."""
    human = _repeat_counts([one.human for one in (*data.train, *data.held_out)], data.max_tokens)
    generated = _repeat_counts([one.summaries[1] for one in (*data.decoded, *data.held_out)], data.max_tokens)
    rates = (human + human.sum(0) / human.sum()) / (human.sum(1, keepdims=True) + 1)
    expected, observed = generated.sum(1) @ rates + 1, generated.sum(0) + 1
    added = np.where(observed > expected + 2 * np.sqrt(expected), REPEAT_GAIN * np.log(observed / expected), 0)
    added[0] = 0
    return replace(old, repeat_penalties=np.maximum.accumulate(old.repeat_penalties + added).tolist())


def _repeat_counts(texts: Sequence[Sequence[int]], max_tokens: int) -> np.ndarray:
    """[positions, LONGEST + 1]: how many of `texts` repeat an n-gram of each length at each position."""
    counts = np.zeros((max(max_tokens, *map(len, texts)), LONGEST + 1))
    for tokens in texts:
        counts[np.arange(len(tokens)), repeat_lengths(tokens)] += 1
    return counts
