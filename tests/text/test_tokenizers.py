from itertools import product

from hypothesis import given
from hypothesis import strategies as st
from made_up_texts import quick
from nltk.stem.porter import PorterStemmer
from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

from dasbench.text import vocabulary
from dasbench.text.porter import stem
from dasbench.text.prepared import Text
from dasbench.text.tokenizers import UNICODE, count_words

PIECES = [*"aB7.,-'$( \n\t\xa0é", "&amp;", "&lt;", "<skipped>", "Σ"]
SUFFIXES = """s sses ies ied eed ed ing y ly e ll ational tional ency ancy izer bly ally ently ely ously
ization ation ator alism iveness fulness ousness ality ivity bility fully logy icate ative alize icity ical
ful ness al ance ence er ic able ible ant ement ment ent sion tion ou ism ate ity ous ive ize"""


@quick
@given(st.lists(st.sampled_from(PIECES), max_size=30).map("".join))
def test_word_by_word_tokens_are_those_of_the_whole_text(text):
    expected = Tokenizer13a()(text.lower().replace("\n", " ")).split()
    plain, stemmed_first = Text(text), Text(text)
    assert stemmed_first.sentence_stem_ids is not None
    assert plain.tokens == expected
    assert plain.token_ids == stemmed_first.token_ids
    assert len({*zip(plain.token_ids, expected, strict=True)}) == len({*expected}) == len({*plain.token_ids})


def test_short_cuts_give_13as_tokens():
    words = ["".join(letters) for size in (1, 2, 3, 4) for letters in product("a7.,-'£$", repeat=size)]
    assert [Text(word).tokens for word in words] == [line.split() for line in map(Tokenizer13a(), words)]


def test_stems_are_nltks():
    parts = product(["", "sk", "hop", "gener", "contro"], ["", *SUFFIXES.split()], ["", "s", "ed", "ing", "ly"])
    words = [word for word in map("".join, parts) if word] + ["howe", "innings", "succeed", "skies"]
    assert list(map(stem, words)) == list(map(PorterStemmer().stem, words))
    assert [stem(word) for word in ("news", "dying", "days")] == ["news", "die", "day"]


def test_ids_outlive_the_bounded_memory_of_words(monkeypatch):
    monkeypatch.setattr(vocabulary, "WORDS_REMEMBERED", 3)
    numbers = vocabulary.Vocabulary(str.split, lambda word: word[:1])
    text = " ".join(f"w{number}" for number in range(600))
    tokens, packed = numbers.tokens_and_stems([text])
    stems = packed.whole()
    assert tokens == numbers.tokens(text)
    assert (len(set(tokens)), len(stems), len(set(stems))) == (600, 600, 1)


def test_unicode_tokens():
    assert Text("Цена: 3.50, नौका 渡轮x", UNICODE).tokens == [
        "цена",
        ":",
        "3.50",
        ",",
        "नौका",
        "渡",
        "轮",
        "x",
    ]


def test_words_are_counted_in_scripts_without_spaces():
    assert [count_words(text) for text in ("it isn't 3.5 km, no.", "渡轮沉没了", "iPhone手机 ok", "")] == [5, 5, 4, 0]
