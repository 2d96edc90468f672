"""A blind study's ratings, kept beside each system that was read, and shown as values of it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Self

import numpy as np
import pydantic

from dasbench.comparing.resampling import Measured, series_of
from dasbench.comparing.systems import System
from dasbench.plugins.metric import Better, Metric, Pair, Value
from dasbench.scoring.questions import Question
from dasbench.scoring.scores import Scores, Statistics
from dasbench.stats.bootstrap import Array, resampled_sums
from dasbench.storage import fingerprint, read_versioned, write_atomically

FORMAT_VERSION = 1
STUDY = "study"
"""In `--metrics`, all of a study's values."""
RATED, AT_EQUAL_LENGTH = "rated_", "_at_equal_length"
PEOPLE, MODEL = "people", "a model"


class Ratings(pydantic.BaseModel, frozen=True):
    """All of one study's ratings, as means over readers. It holds no text."""

    format_version: int = FORMAT_VERSION
    study: str
    collected: str
    """The time, in ISO 8601."""
    read_by: str
    """Such as `people` or `a model`."""
    questions: tuple[Question, ...]
    ids: tuple[str, ...]
    """Of the documents that were read, sorted."""
    summaries: list[list[int]]  # [documents, systems]: equal where systems wrote the same
    words: list[list[int]]  # [documents, systems]
    answers: list[list[list[float]]]  # [documents, systems, questions]
    has_human: bool
    """Whether the last system is the human summary."""
    own: int = 0
    """Which of the systems this copy lies beside."""
    own_outputs: str = ""
    """The fingerprint of the list of that system's output digests for `ids`, in hex."""

    def save(self, system: Path) -> None:
        write_atomically(_folder(system) / f"{self.study}.json", self.model_dump_json() + "\n")

    @classmethod
    def beside(cls, system: Path) -> list[Self]:
        mend = "Run `dasbench study collect` again, or remove it."
        paths = sorted(_folder(system).glob("*.json"))
        return [read_versioned(path, FORMAT_VERSION, cls.model_validate, mend) for path in paths]

    @property
    def description(self) -> str:
        return f"The ratings are from a blind reading of {len(self.ids):,} documents by {self.read_by}."

    @property
    def main_values(self) -> list[str]:
        """What a table shows by default: graded questions first, and only those at equal length too."""
        graded = [RATED + one.name for one in self.questions if not one.yes_or_no]
        rest = [RATED + one.name for one in self.questions if one.yes_or_no]
        return [*(name + ending for name in graded for ending in ("", AT_EQUAL_LENGTH)), *rest]

    @property
    def better(self) -> dict[str, Better]:
        return {RATED + one.name + ending: one.better for one in self.questions for ending in ("", AT_EQUAL_LENGTH)}

    @property
    def values(self) -> dict[str, Value]:
        """A graded question's heading says who read."""
        who = next((kind for kind in (PEOPLE, MODEL) if self.read_by.partition(" (")[0] == kind), "readers")
        who = "readers" if f" and {PEOPLE}" in self.read_by else who
        values = {}
        for one in self.questions:
            name, title, unit = RATED + one.name, one.name.replace("_", " "), "%" * one.yes_or_no
            figure = "The share of yes" if one.yes_or_no else "The mean"
            meaning = f"{figure} in a blind reading by {self.read_by}. {one.text}"
            values[name] = Value(name, one.better, title=title, unit=unit or f"by {who}", meaning=meaning)
            name += AT_EQUAL_LENGTH
            meaning = "The same, had all summaries of a document been equally long. Readers tend to reward length."
            values[name] = Value(name, one.better, title=f"{title} at equal length", unit=unit, meaning=meaning)
        return values

    def measured(self, system: int) -> Measured:
        """One system's values, resampled over the documents that were read."""
        rows, metric = self.rows(), _Rated(ratings=self.model_copy(update={"own": system}))
        series = series_of(metric, rows, resampled_sums([rows])[0], self.better)
        return Measured(series, self.better, np.array(self.summaries, dtype=np.uint64)[:, system])

    def rows(self) -> Array:
        """[documents, statistics], for `_Rated.compute`."""
        lengths = np.log2(np.maximum(self.words, 1))
        lengths -= lengths.mean(axis=1, keepdims=True)
        answers = np.array(self.answers) * [100 if one.yes_or_no else 1 for one in self.questions]
        products = np.einsum("ds,dsq->dq", lengths, answers)
        columns = [
            np.ones(len(lengths)),
            (lengths**2).sum(axis=1),
            lengths,
            products,
            answers.reshape(len(lengths), -1),
        ]
        return np.column_stack(columns)


@dataclass(frozen=True, eq=False)
class RatedStatistics(Statistics):
    ratings: Ratings = field(kw_only=True)
    is_sample = True

    def metric(self) -> Metric:
        return _Rated(ratings=self.ratings)


class _Rated(Metric):
    """Mean ratings, and the systems' coefficients in a least-squares fit on system, document and log₂ of the words.

    Every system is rated on every document, so the fit has a closed form in sums over documents. Each resample
    fits the slope anew, and the intervals include its uncertainty.
    """

    ratings: Ratings

    def statistics(self, pairs: Sequence[Pair]) -> Sequence[Sequence[float]]:
        raise NotImplementedError("Ratings come from readers.")

    def compute(self, sums: Array) -> Mapping[str, Array]:
        ratings = self.ratings
        systems, questions = len(ratings.words[0]), len(ratings.questions)
        _, (squares,), lengths, products, answers = np.split(sums / sums[0], np.cumsum([1, 1, systems, questions]))
        answers = answers.reshape(systems, questions, -1)
        variance = squares - (lengths**2).sum(axis=0)
        covariance = products - np.einsum("sn,sqn->qn", lengths, answers)
        # With no variance left, length cannot be told from system; but where lengths are equal it needn't be.
        slope = np.where(variance > 1e-9, covariance / variance, np.where(squares > 1e-9, np.nan, 0))
        adjusted = answers - slope * lengths[:, None]
        return {
            RATED + question.name + ending: values[ratings.own, at]
            for ending, values in (("", answers), (AT_EQUAL_LENGTH, adjusted))
            for at, question in enumerate(ratings.questions)
        }


def _outputs_fingerprint(scores: Scores, ids: Sequence[str]) -> str:
    digests = dict(zip(scores.ids, scores.fingerprints.outputs, strict=True))
    return fingerprint([digests[id].tobytes().hex() if id in digests else None for id in ids])


def with_ratings(systems: Sequence[System]) -> list[System]:
    """The systems with the values of one study, since ratings by other readers of other documents don't compare.

    It is the study that has the most of them; then one by people; then the latest.
    """
    stored = [Ratings.beside(one.path) for one in systems]
    studies: dict[object, dict[int, Ratings]] = {}
    for place, system in enumerate(systems):
        for ratings in stored[place]:
            if ratings.own_outputs == _outputs_fingerprint(system.scores, ratings.ids):
                # A run that was moved keeps the ratings of an earlier collection, which had fewer answers.
                studies.setdefault(fingerprint(ratings.study, ratings.ids, ratings.answers), {})[place] = ratings

    def precedence(copies: dict[int, Ratings]) -> tuple[int, bool, str]:
        ratings = next(iter(copies.values()))
        return len(copies), ratings.read_by == PEOPLE, ratings.collected

    chosen = max(studies.values(), key=precedence, default={})
    left_out = (
        "Its ratings are left out: they are of other outputs, or from another study or collection than the one shown."
    )
    return [
        _rated(one, chosen[place]) if place in chosen else _noted(one, left_out) if stored[place] else one
        for place, one in enumerate(systems)
    ]


def _rated(system: System, ratings: Ratings) -> System:
    scores, read = system.scores, ratings.rows()
    places = {id: place for place, id in enumerate(scores.ids)}
    rows = np.zeros((scores.n, read.shape[1]))
    rows[[places[id] for id in ratings.ids]] = read
    own, last = ({name: one.estimate for name, one in ratings.measured(at).series.items()} for at in (ratings.own, -1))
    scores = replace(
        scores,
        statistics=scores.statistics | {STUDY: RatedStatistics(STUDY, {}, "", ratings.better, rows, ratings=ratings)},
        metrics=scores.metrics | own,
        human=scores.human | (last if ratings.has_human else {}),
    )
    return _noted(replace(system, scores=scores), ratings.description)


def ratings_of(systems: Sequence[System]) -> Ratings | None:
    """The study that `with_ratings` chose."""
    parts = (one.scores.statistics.get(STUDY) for one in systems)
    return next((part.ratings for part in parts if isinstance(part, RatedStatistics)), None)


def is_rated(name: str) -> bool:
    """Whether this name in `--metrics` is a study's, and so cannot be scored."""
    return name == STUDY or name.startswith(RATED)


def _noted(system: System, note: str) -> System:
    notes = tuple(dict.fromkeys([note, *system.scores.notes]))
    return replace(system, scores=replace(system.scores, notes=notes))


def _folder(system: Path) -> Path:
    return system / "ratings" if system.is_dir() else system.with_name(f"{system.name}.ratings")
