import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from dasbench import Prediction, Scorer, Text
from dasbench.reports.spans import Marker
from dasbench.text.tokenizers import UNICODE


def marked(summary, source, *tokenizer):
    found = Marker(None if source is None else Text(source, *tokenizer)).mark(Text(summary, *tokenizer))
    return [[found.text[start:end] for start, end in spans] for spans in (found.copied, found.novel, found.repeated)]


@pytest.mark.parametrize(
    ("summary", "source", "copied", "novel", "repeated"),
    [
        ("The ferry sank, sadly.", "Then the ferry  sank , we hear.", ["The ferry sank,"], ["sadly"], []),
        ("a b c d e f", "d e f x a b c", ["a b c", "d e f"], [], []),
        ("a b c d", "a b c x a b c d", ["a b c d"], [], []),
        ("go on now x go on now", "on", [], ["go", "now x go", "now"], ["go on now", "go on now"]),
        ("ha ha ha ha", None, [], [], ["ha ha ha ha"]),
        ("İzmir, R&amp;D 😀 x", "x ,", [], ["İzmir,", "R&amp;D 😀"], []),
        ("One.<n>Two", "one .", [], ["Two"], []),
        ("new", "", [], ["new"], []),
        ("", "a b c", [], [], []),
    ],
)
def test_spans_worked_out_on_paper(summary, source, copied, novel, repeated):
    assert marked(summary, source) == [copied, novel, repeated]


def test_text_without_spaces_is_marked_by_character():
    assert marked("渡轮沉没了", "昨天渡轮沉没", UNICODE) == [["渡轮沉没"], ["了"], []]


sentences = st.lists(st.sampled_from(["a", "A", "b,", "(c)", "d.", "3.5", "é"]), min_size=3, max_size=14).map(" ".join)


@settings(max_examples=60, deadline=None, derandomize=True)
@given(sentences, sentences)
def test_marks_are_what_the_metrics_count(summary, source):
    copied, novel, repeated = marked(summary, source)
    values = Scorer(["novelty", "repetition"]).score([Prediction("x", source, ("a",), summary)]).metrics
    tokens = Text(summary).tokens
    assert 100 * sum(len(Text(span).tokens) for span in novel) / len(tokens) == pytest.approx(values["nov1"].value)
    assert (bool(copied), bool(repeated)) == (values["nov3"].value < 100, values["rep3"].value > 0)
    assert all(f" {' '.join(Text(span).tokens)} " in f" {' '.join(Text(source).tokens)} " for span in copied)
