"""Tokens as integers, so that n-grams can be counted in arrays."""

from array import array
from collections.abc import Callable, Iterable
from itertools import count
from typing import TypeAlias

Ids: TypeAlias = "array[int]"

WORDS_REMEMBERED = 2**19


class Vocabulary(dict[str, bytes]):
    """Cuts each distinct word once, and remembers its tokens' ids. An id never changes."""

    def __init__(self, cut_word: Callable[[str], Iterable[str]]) -> None:
        self._cut_word = cut_word
        self._ids: dict[str, int] = {}
        self._unused = count()

    def __missing__(self, word: str) -> bytes:
        if len(self) >= WORDS_REMEMBERED:
            self.clear()
        ids = map(self._ids.setdefault, self._cut_word(word), self._unused)
        packed = self[word] = array("I", ids).tobytes()
        return packed

    def encode(self, text: str) -> Ids:
        return array("I", b"".join(map(self.__getitem__, text.lower().split())))
