"""The two ways of cutting text into tokens, and the choice between them.

Every rule looks no further than the spaces around a word, so each distinct word is cut only once.
"""

import re
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from functools import cache, lru_cache

from dasbench.text.languages import need_unicode
from dasbench.text.porter import stem
from dasbench.text.vocabulary import WORDS_REMEMBERED, Vocabulary

Tokens = tuple[str, ...]

_ONE_TOKEN = re.compile(r"(?:[a-z'-]|[^\x00-\x7f]|[0-9](?!-)|(?<=[0-9])[.,](?=[0-9]))+")
"""Words that 13a leaves whole, which its rules are slow to find out."""
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_UNICODE_TOKEN = rf"(?V1){_UNSPACED}\p{{M}}*|(?:[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]|(?<=\d)[.,](?=\d))+|\X"


@dataclass(frozen=True, eq=False)
class Tokenizer:
    """`cut` gives the tokens of one lower-case word."""

    name: str
    cut: Callable[[str], Tokens]
    vocabulary: Vocabulary


@cache
def _sacrebleu_13a() -> Callable[[str], str]:
    from sacrebleu.tokenizers.tokenizer_13a import Tokenizer13a

    return Tokenizer13a()


@cache
def _rouge_tokenize() -> Callable[[str, None], list[str]]:
    from rouge_score.tokenize import tokenize

    return tokenize  # type: ignore[no-any-return]


@cache
def finder(pattern: str) -> Callable[[str], list[str]]:
    """`findall` for a pattern with Unicode properties, compiled at its first use."""
    import regex

    return regex.compile(pattern).findall


def count_words(text: str) -> int:
    """What spaces divide. In a script that is written without them, each character counts as a word."""
    return len(finder(rf"(?V1){_UNSPACED}|[\S--{_UNSPACED}]+")(text))


def _rouge_stem(token: str) -> str:
    return stem(token) if len(token) > 3 and token.isascii() else token


def _standard_tokens(word: str) -> Tokens:
    if word.isalnum() or len(word) == 1 or _ONE_TOKEN.fullmatch(word):
        return (word,)
    return tuple(_sacrebleu_13a()(word).split())


def _standard_stems(word: str) -> Sequence[str]:
    if word.isascii() and word.isalnum():
        return (_rouge_stem(word),)
    return [_rouge_stem(token) for token in _rouge_tokenize()(word, None)]


@lru_cache(WORDS_REMEMBERED)
def _unicode_tokens(word: str) -> Tokens:
    return tuple(finder(_UNICODE_TOKEN)(word))


def _unicode_stems(word: str) -> Sequence[str]:
    runs = finder(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")(word)
    return [_rouge_stem(token) for run in runs for token in _unicode_tokens(run)]


STANDARD = Tokenizer("13a", _standard_tokens, Vocabulary(_standard_tokens, _standard_stems))
UNICODE = Tokenizer("unicode", _unicode_tokens, Vocabulary(_unicode_tokens, _unicode_stems))


def choose_tokenizers(documents: Sequence[str]) -> list[Tokenizer]:
    return [UNICODE if needed else STANDARD for needed in need_unicode(documents)]


def tokenizer_for(references: Iterable[str]) -> Tokenizer:
    """The one tokenizer that suits all of `references`, the texts that others will be set against."""
    return UNICODE if any(need_unicode(list(references))) else STANDARD
