"""Repeated n-grams, against the human summaries' (Scialom et al. 2020)."""

from operator import countOf

from dasbench.plugins.metric import MeanMetric, Pair, Value
from dasbench.text.prepared import Ngrams


class Repetition(MeanMetric):
    """Share of the summary's n-gram occurrences whose n-gram occurs more than once in it."""

    values = (Value("rep1", "neither"), Value("rep2", "neither"), Value("rep3", "neither"))
    definition = "occurrences"
    against_human = True

    def measure(self, pair: Pair) -> list[float | None]:
        return [_repeated_share(pair.output.ngrams, n) for n in (1, 2, 3)]


def _repeated_share(summary: Ngrams, n: int) -> float | None:
    total = summary.total(n)
    return 100 * (total - countOf(summary.counts(n).values(), 1)) / total if total else None
