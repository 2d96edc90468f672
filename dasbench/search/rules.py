"""The settings of one search."""

from dataclasses import dataclass
from typing import Literal

Penalty = Literal["power", "gnmt"]
EndingRule = Literal["top", "shortlist"]


@dataclass(frozen=True, kw_only=True)
class Rules:
    """The defaults are plain beam search."""

    beams: int = 5
    max_tokens: int = 140
    min_tokens: int = 0
    block_ngram: int = 0
    length_penalty: float = 0.0
    penalty: Penalty = "power"
    shortlist: int = 0
    """The paper's K_rerank: how many continuations a candidate scorer sees. At least `beams` are taken."""
    alpha: float = 1.0
    """The weight of the candidate scorer."""
    ending: EndingRule = "top"
    """Which ending candidates enter the pool: those in the top `beams`, or all those of the shortlist."""
    prune: bool = False
    """Drop a hypothesis once its S_DAS is below the pool's best. It might have recovered, so this is inexact."""
    results: int = 1
    """How many finished hypotheses to return, at most `beams`."""
