"""Random texts and a short way to score them, for the tests of metrics."""

from hypothesis import settings
from hypothesis import strategies as st

from dasbench.records import Prediction
from dasbench.scoring.scorer import Scorer

quick = settings(derandomize=True, deadline=None, max_examples=60, database=None)

WORDS = ["a", "b", "c", "Crew", "crews", "saving", "saved", ".", ",", "3.50", "7-up", "it's", "&amp;", "end-"]


def texts(words=WORDS, longest=14):
    return st.lists(st.sampled_from(words), max_size=longest).map(" ".join)


def corpora(text):
    """Lists of (output, references)."""
    return st.lists(st.tuples(text, st.lists(text, min_size=1, max_size=3)), min_size=1, max_size=5)


def scored(metric, rows, source=None, **settings):
    predictions = [
        Prediction(f"{number:03}", source, (references,) if isinstance(references, str) else (*references,), output)
        for number, (output, references) in enumerate(rows)
    ]
    return Scorer([metric], settings).score(predictions)


def values(metric, rows, source=None, **settings):
    return {name: one.value for name, one in scored(metric, rows, source, **settings).metrics.items()}
