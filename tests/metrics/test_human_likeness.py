"""Length, novelty and repetition, which share their tokens and their rule for human figures."""

from statistics import fmean

import pytest
from hypothesis import given
from made_up_texts import corpora, quick, scored, texts, values
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a


def ngrams(text, n):
    tokens = Tokenizer13a()(text.lower()).split()
    return [tokens[start : start + n] for start in range(len(tokens) - n + 1)]


def mean(numbers):
    defined = [number for number in numbers if number is not None]
    return fmean(defined) if defined else None


def by_definition(name, text, source):
    if name == "len":
        return len(ngrams(text, 1))
    own, theirs = ngrams(text, int(name[-1])), ngrams(source, int(name[-1]))
    return mean(100 * (one not in theirs if "nov" in name else own.count(one) > 1) for one in own)


@pytest.mark.parametrize("metric", ["length", "novelty", "repetition"])
@quick
@given(rows=corpora(texts() | texts(["a", "b"])), source=texts(longest=30) | texts(["a", "b"]))
def test_equals_the_definition(metric, rows, source):
    scores = scored(metric, rows, source)
    assert scores.human
    for name in scores.human:
        model = mean(by_definition(name, output, source) for output, _ in rows)
        human = mean(mean(by_definition(name, one, source) for one in references) for _, references in rows)
        delta = None if None in (model, human) else human - model
        found = scores.metrics[name].value, scores.human[name].value, scores.metrics[f"delta_{name}"].value
        assert found == pytest.approx((model, human, delta), abs=1e-10)


def test_a_worked_example():
    found = values("default", [("the boat boat sank", "a ferry went down fast")], "the ferry sank")
    assert [found[name] for name in ("len", "nov1", "rep1", "rep2", "delta_len")] == [4, 50, 50, 0, 1]


def test_both_sides_of_a_delta_are_resampled_together():
    scores = scored("length", [("a " * size, "a " * (size + 2)) for size in range(1, 40)])
    delta = scores.metrics["delta_len"]
    assert (delta.low, delta.high) == pytest.approx((2, 2))


def test_every_metric_follows_the_references_script():
    found = values("default", [("渡轮沉沉", "渡轮沉没了")], "渡轮昨天出港")
    assert [found[name] for name in ("len", "nov1", "rep1", "coverage")] == [4, 50, 50, 50]
