import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st

from dasbench import Candidates
from dasbench.discriminators.support import REACH, Leaps
from dasbench.discriminators.words import SourceWords, Spelling, Words

PIECES = ["", " ", " .", ",", " the", " ferry", " sank", " crew", " swam", " fer", "ry", "s", " boat", " ashore"]
WHOLE = [" .", ",", " the", " ferry", " sank", " crew", " swam", " boat", " ashore"]


def leaps(source, summary):
    """The count after each piece of `summary`."""
    spelling, counts = Spelling(len(PIECES)), []
    spelling.learn(PIECES)
    source = [PIECES.index(piece) for piece in source]
    known, words = SourceWords.of(spelling, [source]), Words.none((1, 1), len(summary), torch.device("cpu"))
    counter, first = Leaps(spelling, 1, 1), torch.zeros(1, 1, dtype=torch.long)
    counter.start([0], [source])
    for step, piece in enumerate(summary):
        tokens = first + PIECES.index(piece)
        before, words = words, words.after(tokens, spelling, known, step + 1)
        candidates = Candidates(tokens, first, *[None] * 5)
        counts.append(counter.count(candidates, words, words.count != before.count).item())
        counter.keep(first)
    return counts


@pytest.mark.parametrize(
    ("summary", "expected"),
    [
        ([" the", " ferry", " sank", " .", " the", " crew", " swam"], 0),
        ([" crew", " ashore", " .", " ferry", " sank"], 0),
        ([" the", " boat", " sank"], 0),
        ([" the", " fer", "ry", " sank"], 0),
        ([" the", " ferry", " swam", " ashore"], 1),
        ([" ferry", " ", " ferry"], 1),
        ([" sank", " the", " crew"], 1),
        ([" crew", " sank", "s"], 0),
    ],
)
def test_leaving_words_out_is_free_and_splicing_is_not(summary, expected):
    source = [" the", " ferry", " sank", " .", " the", " crew", " swam", " ashore", " ."]
    assert leaps(source, summary)[-1] == expected


@settings(derandomize=True, max_examples=80, deadline=None)
@given(*[st.lists(st.sampled_from(WHOLE), min_size=1, max_size=size) for size in (24, 10)])
def test_it_equals_a_count_on_the_words(source, summary):
    sentences = [text.replace(",", "").split() for text in "".join(source).split(" .")]
    pairs = {(a, b) for words in sentences for at, a in enumerate(words) for b in words[at + 1 : at + 1 + REACH]}
    count, earlier, expected = 0, [], []
    for word in map(str.strip, summary):
        if word == ".":
            earlier = []
        elif any(word in words for words in sentences):
            supported = all((one, word) in pairs for one in earlier)
            count, earlier = count + (not supported), [*earlier[-1:] * supported, word]
        expected.append(count)
    assert leaps(source, summary) == expected
