"""Whether two systems may be compared, and on which values they may not."""

from collections.abc import Collection

import numpy as np
from numpy.typing import NDArray

from dasbench.comparing.systems import System
from dasbench.comparing.value_names import declared
from dasbench.errors import DasbenchError
from dasbench.plugins.metric import METRICS
from dasbench.scoring.remarks import name_documents
from dasbench.scoring.scores import Scores


def mismatch(one: Scores, other: Scores) -> str | None:
    """Why these cannot be paired, and the mend; None if they can."""
    if one.ids != other.ids:
        # Where both kinds agree, `with_ids_of` has paired the documents already.
        for kind, rest in (("references", "sources"), ("sources", "references")):
            texts = [getattr(scores.fingerprints, kind) for scores in (one, other)]
            if texts[0].any() and sorted(map(bytes, texts[0])) == sorted(map(bytes, texts[1])):
                return f"they have the same {kind}, but their {rest} differ. Score both against the same data."
        shared = len(set(one.ids).intersection(other.ids))
        return (
            f"they are on different documents ({one.n:,} and {other.n:,}, with {shared:,} in common). "
            "Run both with the same task, --split, --limit and --sample-seed."
        )
    for kind in ("references", "sources"):
        ours, theirs = (getattr(scores.fingerprints, kind).view(np.uint64)[:, 0] for scores in (one, other))
        if len(places := np.flatnonzero((ours != theirs) & (ours != 0) & (theirs != 0))):
            documents = name_documents([one.ids[place] for place in places])
            return f"their {kind} differ in {documents}. Score both against the same data."
    if one.tokenizer != other.tokenizer:
        return f"their metrics use different tokenizers, {one.tokenizer} and {other.tokenizer}. Score both with one."
    for name, part in one.statistics.items():
        if name in other.statistics and (signature := other.statistics[name].signature) != part.signature:
            return f"they define '{name}' differently, as {part.signature} and {signature}. Score both the same way."
    return None


def require_alike(one: System, other: System) -> None:
    if reason := mismatch(one.scores, other.scores):
        raise DasbenchError(f"'{one.name}' and '{other.name}' cannot be compared: {reason}")


def changed_outputs(one: Scores, other: Scores) -> NDArray[np.bool_]:
    changed: NDArray[np.bool_] = (one.fingerprints.outputs != other.fingerprints.outputs).any(axis=1)
    return changed


def without_verdict(one: Scores, other: Scores, values: Collection[str]) -> dict[str, str]:
    """Those of `values` that measure different things in the two systems, each with the reason."""
    reasons: dict[str, str] = {}
    if one.fingerprints.sources.any() != other.fingerprints.sources.any():
        for name, part in one.statistics.items():
            if (metric := METRICS.load(name)).needs_corpus or metric.uses_source:
                reasons |= dict.fromkeys(part.better, "only one side has sources")
    if one.caseless != other.caseless:
        blind = [name for name, value in declared(one).items() if value.needs_case]
        reasons |= dict.fromkeys(blind, "one side has lost its case, so its names cannot be seen")
    return {name: reason for name, reason in reasons.items() if name in values}
