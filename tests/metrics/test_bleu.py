from itertools import zip_longest

import pytest
from hypothesis import given
from made_up_texts import corpora, quick, texts, values
from sacrebleu import BLEU


@quick
@given(corpora(texts() | texts(["a", "b"])))
def test_equals_sacrebleu(rows):
    outputs = [output for output, _ in rows]
    streams = list(zip_longest(*(references for _, references in rows)))
    expected = {
        f"bleu{order}": BLEU(lowercase=True, max_ngram_order=order).corpus_score(outputs, streams).score
        for order in (1, 4)
    }
    assert values("bleu", rows) == pytest.approx(expected, abs=1e-10)


def test_bleu1_is_corpus_bleu_with_the_brevity_penalty():
    rows = [
        ("the ferry sank", "the ferry sank"),
        ("prices rose again today", "the council met on monday night"),
    ]
    assert values("bleu", rows)["bleu1"] == pytest.approx(32.2062, abs=1e-4)


@pytest.mark.parametrize(("output", "reference"), [("the ferry sank", "The Ferry sank"), ("end-\nnext", "end- next")])
def test_case_and_line_breaks_do_not_matter(output, reference):
    assert values("bleu", [(output, reference)])["bleu1"] == pytest.approx(100)
