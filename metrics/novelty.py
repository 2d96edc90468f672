"""Novel n-grams, against the human summaries' (Scialom et al. 2020)."""

from dasbench.plugins.metric import MeanMetric, Pair, Value
from dasbench.text.prepared import Ngrams


class Novelty(MeanMetric):
    """Share of the summary's n-gram occurrences that are absent from the whole source."""

    values = (Value("nov1", "neither"), Value("nov2", "neither"), Value("nov3", "neither"))
    definition = "occurrences,whole-source"
    needs_source = True
    against_human = True

    def measure(self, pair: Pair) -> list[float | None]:
        return [_novel_share(pair.output.ngrams, pair.source.ngrams, n) for n in (1, 2, 3)]


def _novel_share(summary: Ngrams, source: Ngrams, n: int) -> float | None:
    if not summary.total(n):
        return None
    counts = summary.counts(n)
    novel = set(counts).difference(source.each(n))
    return 100 * sum(map(counts.__getitem__, novel)) / summary.total(n)
