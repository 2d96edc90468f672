"""ROUGE (Lin 2004), equal to rouge-score's stemmed F1."""

from dasbench.plugins.metric import MeanMetric, Pair, Value
from dasbench.text.prepared import Ngrams, Text
from dasbench.text.subsequences import union_lcs


class Rouge(MeanMetric):
    """Mean stemmed F1 of shared words, word pairs and subsequences. Papers' "R-L" is rougeLsum.

    With several references, each value takes the one that gives the best F1.
    """

    values = (Value("rouge1"), Value("rouge2"), Value("rougeL"), Value("rougeLsum"))
    definition = "f1,porter,lines-or-sentencex,best-ref"

    def measure(self, pair: Pair) -> list[float]:
        scores = [_scores(reference=reference, output=pair.output) for reference in pair.references]
        return [max(column) for column in zip(*scores, strict=True)]


def _scores(*, reference: Text, output: Text) -> tuple[float, ...]:
    from rapidfuzz.distance import LCSseq

    ours, theirs = output.stems, reference.stems
    words = ours.total(1) + theirs.total(1)
    return (
        _f1(ours.matches(1, [theirs]), words),
        _f1(ours.matches(2, [theirs]), ours.total(2) + theirs.total(2)),
        _f1(LCSseq.similarity(ours.tokens, theirs.tokens), words),
        _f1(_summary_level_hits(reference=reference, output=output), words),
    )


def _f1(hits: int, both_lengths: int) -> float:
    return 200 * hits / both_lengths if hits else 0.0


def _summary_level_hits(*, reference: Text, output: Text) -> int:
    """Tokens in each reference sentence's union LCS, none counted more often than the output has it."""
    hits: list[str] = []
    for sentence in reference.sentence_stems:
        hits += union_lcs(sentence, output.sentence_stems)
    return output.stems.matches(1, [Ngrams(tuple(hits))])
