"""A text with everything that metrics read from it, each worked out once and only when asked for."""

from collections import Counter
from collections.abc import Callable, Hashable, Iterable
from functools import cached_property, reduce
from itertools import chain
from operator import or_

from dasbench.text.sentences import restore_line_breaks, split_sentences
from dasbench.text.tokenizers import STANDARD, Tokenizer, Tokens


class Ngrams:
    """The n-grams of a token sequence. A unigram is its token, and a longer n-gram a tuple of tokens."""

    __slots__ = ("_counts", "tokens")

    def __init__(self, tokens: Tokens) -> None:
        self.tokens = tokens
        self._counts: dict[int, Counter[Hashable]] = {}

    def total(self, n: int) -> int:
        return max(len(self.tokens) - n + 1, 0)

    def each(self, n: int) -> Iterable[Hashable]:
        return self.tokens if n == 1 else zip(*[self.tokens[start:] for start in range(n)], strict=False)

    def counts(self, n: int) -> Counter[Hashable]:
        if n not in self._counts:
            self._counts[n] = Counter(self.each(n))
        return self._counts[n]

    def matches(self, n: int, others: Iterable["Ngrams"]) -> int:
        """How many of these n-grams are in `others`, each at most as often as any one of them has it."""
        counts = self.counts(n)
        found = [filter(counts.__contains__, other.each(n)) for other in others]
        if len(counts) == self.total(n):  # Nothing occurs twice, so there is nothing to clip.
            return len(set().union(*found))
        most = reduce(or_, map(Counter, found))
        return sum([count if count < counts[ngram] else counts[ngram] for ngram, count in most.items()])

    def drop_counts(self) -> None:
        self._counts.clear()


class Text:
    """An output, a reference or a source, as metrics see it."""

    def __init__(self, text: str, tokenizer: Tokenizer = STANDARD) -> None:
        self.text = restore_line_breaks(tokenizer.normalise(text))
        self.tokenizer = tokenizer
        self.figures: dict[str, list[float | None]] = {}
        """What each metric measured of this text as a human summary, kept for the next system."""

    @cached_property
    def ngrams(self) -> Ngrams:
        return Ngrams(_cut(self.text, self.tokenizer.tokens))

    @property
    def tokens(self) -> Tokens:
        """Lower-case words and punctuation."""
        return self.ngrams.tokens

    @cached_property
    def sentences(self) -> list[str]:
        return split_sentences(self.text)

    @cached_property
    def sentence_stems(self) -> tuple[Tokens, ...]:
        """ROUGE's tokens, sentence by sentence: lower-case, stemmed, without punctuation."""
        return tuple(_cut(sentence, self.tokenizer.stems) for sentence in self.sentences)

    @cached_property
    def stems(self) -> Ngrams:
        return Ngrams(tuple(chain.from_iterable(self.sentence_stems)))

    def shrink(self) -> None:
        """Keep the tokens and let go of the n-gram counts, which take many times the room."""
        for name in ("ngrams", "stems"):
            if name in vars(self):
                getattr(self, name).drop_counts()


def _cut(text: str, cut_word: Callable[[str], Tokens]) -> Tokens:
    return tuple(chain.from_iterable(map(cut_word, text.lower().split())))
