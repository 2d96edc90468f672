import pytest
from hypothesis import given
from made_up_texts import quick, texts, values


def fragments(summary, article):
    """The greedy procedure, one token at a time."""
    found, i = [], 0
    while i < len(summary):
        longest = j = 0
        while j < len(article):
            size = 0
            while i + size < len(summary) and summary[i + size : i + size + 1] == article[j + size : j + size + 1]:
                size += 1
            longest = max(longest, size)
            j += max(size, 1)
        found.append(longest)
        i += max(longest, 1)
    return found


@quick
@given(texts(list("abcd")).filter(bool), texts(list("abc"), 30))
def test_equals_the_plain_procedure(summary, source):
    lengths, size = fragments(summary.split(), source.split()), len(summary.split())
    found = values("extractiveness", [(summary, "a")], source)
    assert found["coverage"] == pytest.approx(100 * sum(lengths) / size)
    assert found["density"] == pytest.approx(sum(length**2 for length in lengths) / size)


def test_fragments_of_three_and_four_in_ten_words():
    found = values("extractiveness", [("a b c x y d e f g z", "a x"), ("", "a x")], "d e f g h a b c")
    assert found == pytest.approx({"coverage": 70, "density": 2.5, "delta_coverage": -20, "delta_density": -2})
