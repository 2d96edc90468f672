"""Tokens as integers, so that n-grams can be counted in arrays."""

from array import array
from collections.abc import Callable, Iterable
from itertools import count
from operator import itemgetter
from typing import TypeAlias

Ids: TypeAlias = "array[int]"
Cut = Callable[[str], Iterable[str]]

WORDS_REMEMBERED = 2**19
_END = b"\xff" * array("I").itemsize


class _Words(dict[str, bytes]):
    """Each word's packed ids, worked out the first time it is met."""

    def __init__(self, pack: Callable[[str], bytes]) -> None:
        self._pack = pack

    def __missing__(self, word: str) -> bytes:
        if len(self) >= WORDS_REMEMBERED:
            self.clear()
        packed = self[word] = self._pack(word)
        return packed

    def joined(self, text: str) -> bytes:
        # The empty words make `itemgetter` give a tuple, however short the text.
        return b"".join(itemgetter("", "", *text.lower().split())(self))


class Vocabulary:
    """Numbers the tokens and the stems that two functions cut from a word. An id never changes."""

    def __init__(self, tokens: Cut, stems: Cut) -> None:
        self._ids: dict[str, int] = {}
        self._unused = count(step=2)  # Even, so that no id's bytes run together with `_END`.
        self._tokens = _Words(lambda word: self._pack(tokens(word)))
        self._both = _Words(lambda word: self._pack(tokens(word)) + _END + self._pack(stems(word)) + _END)

    def tokens(self, text: str) -> Ids:
        return array("I", self._tokens.joined(text))

    def tokens_and_stems(self, text: str) -> tuple[Ids, Ids]:
        """Both from one look-up a word, since the look-ups are most of the cost."""
        parts = self._both.joined(text).split(_END)
        return array("I", b"".join(parts[0::2])), array("I", b"".join(parts[1::2]))

    def _pack(self, pieces: Iterable[str]) -> bytes:
        return array("I", map(self._ids.setdefault, pieces, self._unused)).tobytes()
