"""Judging outputs on held-out training documents, to choose α and the round to keep."""

from collections.abc import Sequence

from dasbench.records import Example, Output, Prediction
from dasbench.scoring.scorer import Scorer

MEASURES = ("len", "nov1", "nov3", "rep1", "rep3")
SMALLEST_GAP = 5.0
ROUGE_POINTS_FOR_THE_GAP = 10.0


class Judge:
    """Compares outputs for the held-out documents with the humans', on the scale of plain beam search's gaps."""

    def __init__(self, examples: Sequence[Example], beam: Sequence[Output], held_out: int) -> None:
        """The first `held_out` of `examples` are held out. The humans' means are of all, which is far less noisy."""
        self.examples = examples[:held_out]
        self.scorer = Scorer(["rouge", "length", "novelty", "repetition"])
        figures = self._figures(examples, beam)
        self.human = {name: figures[name] + figures[f"delta_{name}"] for name in MEASURES}
        # A gap that beam search hardly has still counts if a decoder opens it.
        self.scales = {name: max(abs(figures[f"delta_{name}"]), SMALLEST_GAP) for name in MEASURES}

    def _figures(self, examples: Sequence[Example], outputs: Sequence[Output]) -> dict[str, float]:
        rows = zip(examples, outputs, strict=True)
        scores = self.scorer.score([Prediction(one.id, one.source, one.references, out.text) for one, out in rows])
        return {name: estimate.value or 0.0 for name, estimate in scores.metrics.items()}

    def distance(self, outputs: Sequence[Output]) -> float:
        """0 where the outputs' measures equal the humans', and at most about 1 for beam search."""
        figures = self._figures(self.examples, outputs)
        return sum(abs(self.human[name] - figures[name]) / self.scales[name] for name in MEASURES) / len(MEASURES)

    def merit(self, outputs: Sequence[Output]) -> float:
        """In points of ROUGE-1."""
        return self._figures(self.examples, outputs)["rouge1"] - ROUGE_POINTS_FOR_THE_GAP * self.distance(outputs)
