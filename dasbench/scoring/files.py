"""Scoring outputs that were made elsewhere."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from dasbench.data.predictions import read_aligned, read_predictions
from dasbench.errors import DasbenchError
from dasbench.scoring.scorer import Scorer
from dasbench.scoring.scores import Scores


def score(
    file: str | Path | None = None,
    *,
    outputs: str | Path | None = None,
    references: str | Path | Sequence[str | Path] | None = None,
    sources: str | Path | None = None,
    columns: Mapping[str, str] | None = None,
    encoding: str | None = None,
    metrics: Sequence[str] | None = None,
    settings: Mapping[str, object] | None = None,
) -> Scores:
    """Score `file`, which has a row a document, or line-aligned `outputs`, `references` and `sources`.

    Several files of `references` give each document several references.
    """
    scorer = Scorer(metrics, settings or {})
    scorer.check()
    if file is not None:
        if outputs or references or sources:
            raise DasbenchError("Give either one file, or --outputs with --references, and not both.")
        return scorer.score(read_predictions(file, columns, encoding), keep=False)
    if not (outputs and references):
        raise DasbenchError("Give a file to score, or the line-aligned files --outputs and --references.")
    if columns:
        raise DasbenchError("Line-aligned files have no columns. Leave out --columns.")
    paths = [references] if isinstance(references, str | Path) else references
    return scorer.score(read_aligned(outputs, paths, sources, encoding), keep=False)
