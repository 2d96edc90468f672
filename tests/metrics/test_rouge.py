import unicodedata

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from made_up_texts import corpora, quick, scored, texts, values
from rouge_score.rouge_scorer import RougeScorer

from dasbench.plugins.metric import METRICS
from dasbench.text.prepared import Text

NAMES = ["rouge1", "rouge2", "rougeL", "rougeLsum"]
ORACLE = RougeScorer(NAMES, use_stemmer=True)
FERRY = "The ferry sank.\nAll crew survived."


def rouge(*, reference, output):
    return list(values("rouge", [(output, reference)]).values())


def lines(text):
    return st.lists(text, max_size=3).map(lambda inner: "\n".join(["a", *inner, "b"]))


@quick
@given(corpora(lines(texts()) | lines(texts(["a", "b", "c"], 80)) | st.just("")))
def test_equals_rouge_score(rows):
    best = [ORACLE.score_multi(references, output) for output, references in rows]
    expected = {name: 100 * np.mean([one[name].fmeasure for one in best]) for name in NAMES}
    assert values("rouge", rows) == pytest.approx(expected, abs=1e-10)


@quick
@given(*[st.text("ab3.!? \"'(é\t-", max_size=40) | st.text(max_size=30)] * 2)
def test_splitting_into_sentences_changes_only_lsum(reference, output):
    expected = ORACLE.score(reference, output)
    found = values("rouge", [(output, reference)], tokenizer="13a")
    assert [found[name] for name in NAMES[:3]] == pytest.approx([100 * expected[name][2] for name in NAMES[:3]])


@pytest.mark.parametrize("between", ["\n", " ", "<n>", "\\n"])
@pytest.mark.parametrize("ending", ["", "\n"])
def test_lsum_sees_sentences_however_they_are_marked(between, ending):
    output = f"All crew survived.{between}The ferry sank.{ending}"
    assert rouge(reference=FERRY, output=output) == pytest.approx([100, 80, 50, 100])


def test_words_are_stemmed():
    assert rouge(reference="The mayor opened two bridges", output="The mayor opens two bridge")[0] == 100


def test_the_reference_and_the_output_are_not_swapped():
    assert rouge(reference="crew saved\ncrew", output="saved crew")[3] == pytest.approx(40)
    assert rouge(reference="saved crew", output="crew saved\ncrew")[3] == pytest.approx(80)


def test_one_word_has_no_word_pair():
    assert rouge(reference="yes", output="yes") == [100, 0, 100, 100]


def test_an_empty_output_scores_zero_and_counts():
    scores = scored("rouge", [(FERRY, FERRY), (" ", FERRY)])
    assert (scores.metrics["rouge1"].value, scores.empty_outputs, scores.n) == (50, 1, 2)


@pytest.mark.parametrize(
    ("reference", "output", "expected"),
    [
        ("Паром затонул", "паром затонул", 100),
        ("Паром затонул в 2020", "Цены выросли за 2020", 25),
        ("Zürich café", unicodedata.normalize("NFD", "Zürich café"), 100),
        ("渡轮沉没。", "渡轮获救。", 50),
        ("नौका डूब गई", "नौका बच गई", 200 / 3),
    ],
)
def test_other_scripts(reference, output, expected):
    scores = scored("rouge", [(output, reference)])
    assert scores.metrics["rouge1"].value == pytest.approx(expected)
    assert scores.signature.startswith("tok:unicode|")


def test_serves_as_a_utility_between_candidates():
    candidates = ["crew saved\ncrew", "saved crew", "", "the crew was saved"]
    found = METRICS.load("rouge")().pairwise("rougeLsum", [Text(text) for text in candidates])
    expected = [[ORACLE.score(other, one)["rougeLsum"][2] for other in candidates] for one in candidates]
    np.testing.assert_allclose(found, 100 * np.array(expected))
