"""The paired tests between a leaderboard's rows. Every mark and figure of a page takes its verdict from here."""

import math
from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Literal

from dasbench.comparing.resampling import Measured, direction
from dasbench.stats.bootstrap import Estimate
from dasbench.stats.paired import ALPHA, ROUNDING, Paired, Series, holm, least_p


@dataclass(frozen=True)
class PairedDifference:
    """One row minus another. Where closer to zero is better, the change in the distance from zero."""

    estimate: Estimate
    p_holm: float
    verdict: Literal["better", "worse", "differs", "open", "same"]
    documents_needed: int | None = None
    """For an open verdict: how many documents would settle a difference of the observed size."""


class PairwiseTests:
    """The ranks of systems on one value, and a test of each pair, with Holm's correction over all pairs.

    Args:
        rows: For each system, its runs, one a seed. Methods name a system by its place here.
        value: The value's name. Seeds that lack it are left out of the means, and a system that lacks it takes
            part in no test.
        unranked: Systems whose figure does not measure what the others' does. They take part in no test either.
    """

    def __init__(self, rows: Sequence[Sequence[Measured]], value: str, unranked: Collection[int] = ()) -> None:
        self._value = value
        self._rows = {
            at: having for at, seeds in enumerate(rows) if (having := [one for one in seeds if value in one.series])
        }
        self._all = {at: Measured.mean(seeds) for at, seeds in self._rows.items()}
        self._means = {
            at: one for at, one in self._all.items() if at not in unranked and math.isfinite(one.series[value].value)
        }
        pairs = list(combinations(self._means, 2))
        self._p = dict(zip(map(frozenset, pairs), holm([self._uncorrected_p(*pair) for pair in pairs]), strict=True))

    def series(self, row: int) -> Series | None:
        """A system's mean over its seeds."""
        return self._all[row].series[self._value] if row in self._all else None

    @property
    def too_few_documents(self) -> bool:
        """Whether no pair could be significant, whatever the outputs."""
        return any(
            least_p(len(one.series[self._value].left_out)) * len(self._p) > ALPHA for one in self._means.values()
        )

    @cached_property
    def ranks(self) -> dict[int, int]:
        """One more than the number of systems with a better value, so equal values share a rank."""
        merits = {at: self._merit(one) for at, one in self._means.items()}
        return {at: 1 + sum(other - own > ROUNDING for other in merits.values()) for at, own in merits.items()}

    @cached_property
    def tied_with_best(self) -> dict[int, bool]:
        """Whether each system is first, or not significantly worse than any that is. Empty if no test could tell."""
        if self.too_few_documents:
            return {}
        best = [at for at, rank in self.ranks.items() if rank == 1]
        return {at: at in best or all(self._p[frozenset((at, one))] > ALPHA for one in best) for at in self._means}

    def difference(self, row: int, baseline: int) -> PairedDifference | None:
        """None where either lacks the value."""
        if (p := self._p.get(frozenset((row, baseline)))) is None:
            return None
        ours, theirs = self._means[row], self._means[baseline]
        estimate = ours.against(theirs, self._value).estimate
        if estimate == Estimate(0, 0, 0):
            return PairedDifference(estimate, p, "same")
        if p > ALPHA:
            return PairedDifference(estimate, p, "open", self._documents_needed(row, baseline))
        if ours.better[self._value] == "neither":
            return PairedDifference(estimate, p, "differs")
        return PairedDifference(estimate, p, "better" if self._merit(ours) > self._merit(theirs) else "worse")

    def _merit(self, system: Measured) -> float:
        value, better = system.series[self._value].value, system.better[self._value]
        return -abs(value) if better == "zero" else direction(better) * value

    def _uncorrected_p(self, row: int, other: int) -> float:
        """Two seeds give a poor estimate of the seeds' variance, which must not hide what each shows by itself."""
        means = self._means[row].against(self._means[other], self._value)
        if len(self._rows[row]) == len(self._rows[other]) == 1:
            return means.p
        return min(means.p, max((one.p for one in self._unanimous(row, other)), default=1))

    def _documents_needed(self, row: int, other: int) -> int | None:
        """More documents do not shrink the variance over seeds, so they settle only what all seeds agree on."""
        needed = [one.documents_needed(ALPHA / len(self._p)) for one in self._unanimous(row, other)]
        return max(filter(None, needed)) if needed and all(needed) else None

    def _unanimous(self, row: int, other: int) -> list[Paired]:
        """Each seed of one row against each of the other, if they all differ in the same direction; else nothing."""
        means = self._means[row].against(self._means[other], self._value)
        seeds = [ours.against(theirs, self._value) for ours in self._rows[row] for theirs in self._rows[other]]
        return seeds if all(one.value * means.value > 0 for one in seeds) else []
