"""log D in a search: the weighted log-likelihood ratio of the prefix, less the calibration's penalties."""

from collections.abc import Sequence

import torch
from torch import Tensor
from torch.nn import functional

from dasbench import Candidates, CandidateScorer, Generator, Lora, Shape, Source, TrainingExample

from .calibration import Calibration
from .repetition import candidate_repeat_lengths

OPENING_TOKENS, OPENING_WEIGHT = 5, 0.8
"""The further weight of the ratio on a summary's first tokens, which choose what it is about. Later ones mostly decide
whether it is true, and there the generator is the safer guide."""
ENDING_WEIGHT = 4.0
"""The further weight of the adapter's log-probability of the end token: its judgement that the point has been made."""
LARGEST_RATIO = 8.0
"""The most, in nats either way, that gets the further weight. One rare token must not decide a search."""
PRIOR_LOG_ODDS = -1000.0
"""Nearly all that a search sees is generated. With even odds, D would saturate at 1 after a few human-like tokens, and
steer no more. With these, log D is the logit itself, less a constant."""
EMPTY_PENALTY = 1e6


class LikelihoodRatio(CandidateScorer):
    """It keeps two numbers a beam, and never waits for the device."""

    def __init__(self, lora: Lora, calibration: Calibration, generator: Generator) -> None:
        self.adapter, self.calibration, self.device = lora, calibration, generator.device
        self.repeat_penalties = torch.tensor(calibration.repeat_penalties, device=self.device)
        self.visible = torch.ones(generator.vocabulary_size + 1, dtype=torch.bool, device=self.device)
        self.visible[[*calibration.blank_tokens, -1]] = False  # -1 pads the prefixes.

    def allocate(self, shape: Shape, candidates: int) -> None:
        self.beams = torch.zeros(shape.lanes, shape.beams, 2, device=self.device)
        """For each beam: its logit without the terms for length, and its S_gen."""
        self.target_lengths = torch.zeros(shape.lanes, 1, device=self.device)

    def start(self, lanes: Sequence[int], sources: Sequence[Source]) -> None:
        index = torch.tensor(list(lanes), device=self.device)
        targets = [[self.calibration.human_length(source) + self.calibration.length_shift] for source in sources]
        self.beams.index_fill_(0, index, 0)
        self.target_lengths.index_copy_(0, index, self.target_lengths.new_tensor(targets))

    def score(self, candidates: Candidates) -> Tensor:
        assert candidates.adapted is not None
        (logit, s_gen), steps = candidates.of_parents(self.beams).unbind(2), candidates.steps[:, None]
        ratio = (candidates.adapted - (candidates.s_gen - s_gen)).nan_to_num(0, 0, 0)
        opening = OPENING_WEIGHT * (steps < OPENING_TOKENS) * ratio.clamp(-LARGEST_RATIO, LARGEST_RATIO)
        further = torch.where(candidates.ends, ENDING_WEIGHT * candidates.adapted, opening)
        logit = logit + ratio + further - self.repeat_penalties[candidate_repeat_lengths(candidates)]
        self.candidates = torch.stack([logit, candidates.s_gen], 2)

        excess = steps + 1 - self.target_lengths
        empty = ~candidates.of_parents(self.visible[candidates.prefixes].any(2))
        ending = self.calibration.short_penalty * (-excess).relu() + EMPTY_PENALTY * empty
        penalty = candidates.ends * ending + self.calibration.long_penalty * excess.relu()
        return functional.logsigmoid(logit - penalty + PRIOR_LOG_ODDS)

    def keep(self, chosen: Tensor) -> None:
        self.beams = self.candidates.gather(1, chosen[..., None].expand(-1, -1, 2))


def log_ratios(lora: Lora, generator: Generator, examples: Sequence[TrainingExample]) -> list[Sequence[Tensor]]:
    """For each example's summaries, the log-likelihood ratio [tokens] of each prefix."""
    sources, summaries = [one.source for one in examples], [one.summaries for one in examples]
    passes = (generator.teacher_force(sources, summaries, adapter) for adapter in (lora, None))
    return [
        [
            (generator.token_log_probs(a.logits, tokens) - generator.token_log_probs(b.logits, tokens)).cumsum(0)
            for tokens, a, b in zip(*its, strict=True)
        ]
        for its in zip(summaries, *passes, strict=True)
    ]
