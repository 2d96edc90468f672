"""The two ways of cutting text into tokens, and the choice between them.

Every rule looks no further than the spaces around a word, so each distinct word is cut only once.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

from dasbench.text.porter import stem
from dasbench.text.vocabulary import WORDS_REMEMBERED, Vocabulary

Tokens = tuple[str, ...]

UNICODE_FROM_SHARE = 0.1
"""The Unicode tokenizer takes over once rouge-score's would discard this share of the letters."""

_NOT_ASCII = re.compile(r"[^\x00-\x7f]")
_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())
_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_UNICODE_TOKEN = rf"(?V1){_UNSPACED}\p{{M}}*|(?:[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]|(?<=\d)[.,](?=\d))+|\X"


@dataclass(frozen=True, eq=False)
class Tokenizer:
    """`cut` gives the tokens of one lower-case word."""

    name: str
    normalise: Callable[[str], str]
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


def _rouge_stem(token: str) -> str:
    return stem(token) if len(token) > 3 and token.isascii() else token


def _standard_tokens(word: str) -> Tokens:
    return (word,) if word.isalnum() else tuple(_sacrebleu_13a()(word).split())


def _standard_stems(word: str) -> Iterable[str]:
    return map(_rouge_stem, [word] if word.isascii() and word.isalnum() else _rouge_tokenize()(word, None))


@lru_cache(WORDS_REMEMBERED)
def _unicode_tokens(word: str) -> Tokens:
    return tuple(finder(_UNICODE_TOKEN)(word))


def _unicode_stems(word: str) -> Iterable[str]:
    runs = finder(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")(word)
    return [_rouge_stem(token) for run in runs for token in _unicode_tokens(run)]


def _composed(text: str) -> str:
    return unicodedata.normalize("NFC", text)


STANDARD = Tokenizer("13a", str, _standard_tokens, Vocabulary(_standard_tokens, _standard_stems))
UNICODE = Tokenizer("unicode", _composed, _unicode_tokens, Vocabulary(_unicode_tokens, _unicode_stems))
TOKENIZERS = {tokenizer.name: tokenizer for tokenizer in (STANDARD, UNICODE)}


def discarded_share(texts: Iterable[str]) -> float:
    """The share of the letters and combining marks in `texts` that rouge-score's tokenizer throws away."""
    text = " ".join(texts)
    if text.isascii():
        return 0.0
    text = _composed(text)
    others = "".join(_NOT_ASCII.findall(text))
    lost = sum(unicodedata.category(character)[0] in "LM" for character in others)
    kept = len(text.encode("ascii", "ignore").translate(None, _NOT_LETTERS))
    return lost / max(lost + kept, 1)


def tokenizer_for(references: Iterable[str]) -> Tokenizer:
    return UNICODE if discarded_share(references) >= UNICODE_FROM_SHARE else STANDARD
