"""The two ways of cutting text into tokens, and the choice between them.

Every rule looks no further than the spaces around a word, so each distinct word is cut only once.
"""

import re
import unicodedata
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from functools import cache, lru_cache

from dasbench.text.porter import porter_stemmer

Tokens = tuple[str, ...]

WORDS_REMEMBERED = 2**18
UNICODE_FROM_SHARE = 0.1
"""The Unicode tokenizer takes over once rouge-score's would discard this share of the letters."""

_UNSPACED = r"[\p{Han}\p{Hiragana}\p{Katakana}\p{Hangul}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\p{Tibetan}]"
_UNICODE_TOKEN = rf"(?V1){_UNSPACED}\p{{M}}*|(?:[[\p{{L}}\p{{M}}\p{{N}}]--{_UNSPACED}]|(?<=\d)[.,](?=\d))+|\X"


@dataclass(frozen=True, slots=True)
class Tokenizer:
    """`tokens` and `stems` each cut one lower-case word that holds no space."""

    name: str
    normalise: Callable[[str], str]
    tokens: Callable[[str], Tokens]
    stems: Callable[[str], Tokens]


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


@lru_cache(WORDS_REMEMBERED)
def _stem(token: str) -> str:
    return porter_stemmer().stem(token) if len(token) > 3 and token.isascii() else token


@lru_cache(WORDS_REMEMBERED)
def _standard_tokens(word: str) -> Tokens:
    return (word,) if word.isalnum() else tuple(_sacrebleu_13a()(word).split())


@lru_cache(WORDS_REMEMBERED)
def _standard_stems(word: str) -> Tokens:
    return tuple(map(_stem, _rouge_tokenize()(word, None)))


@lru_cache(WORDS_REMEMBERED)
def _unicode_tokens(word: str) -> Tokens:
    return tuple(finder(_UNICODE_TOKEN)(word))


@lru_cache(WORDS_REMEMBERED)
def _unicode_stems(word: str) -> Tokens:
    runs = finder(r"[\p{L}\p{N}][\p{L}\p{M}\p{N}]*")(word)
    return tuple(_stem(token) for run in runs for token in _unicode_tokens(run))


STANDARD = Tokenizer("13a", str, _standard_tokens, _standard_stems)
UNICODE = Tokenizer(
    "unicode", lambda text: unicodedata.normalize("NFC", text), _unicode_tokens, _unicode_stems
)
TOKENIZERS = {tokenizer.name: tokenizer for tokenizer in (STANDARD, UNICODE)}


def discarded_share(texts: Iterable[str]) -> float:
    """The share of the letters and combining marks in `texts` that rouge-score's tokenizer throws away."""
    text = UNICODE.normalise(" ".join(texts))
    if text.isascii():
        return 0.0
    others = "".join(re.findall(r"[^\x00-\x7f]+", text))
    lost = sum(unicodedata.category(character)[0] in "LM" for character in others)
    kept = len(text.encode("ascii", "ignore").translate(None, _NOT_LETTERS))
    return lost / max(lost + kept, 1)


_NOT_LETTERS = bytes(code for code in range(128) if not chr(code).isalpha())


def tokenizer_for(references: Iterable[str]) -> Tokenizer:
    return UNICODE if discarded_share(references) >= UNICODE_FROM_SHARE else STANDARD
