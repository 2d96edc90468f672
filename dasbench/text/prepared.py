"""A text with everything that metrics read from it, each worked out once and only when asked for."""

from array import array
from functools import cached_property

from dasbench.text.sentences import restore_line_breaks, split_sentences
from dasbench.text.tokenizers import STANDARD, Tokenizer
from dasbench.text.vocabulary import Ids


class Text:
    """An output, a reference or a source, as metrics see it."""

    def __init__(self, text: str, tokenizer: Tokenizer = STANDARD) -> None:
        self.text = restore_line_breaks(tokenizer.normalise(text))
        self.tokenizer = tokenizer
        self.figures: dict[str, list[float | None]] = {}
        """What each metric measured of this text as a human summary, kept for the next system."""

    @property
    def tokens(self) -> list[str]:
        """Lower-case words and punctuation. Not kept, as strings take many times the room of `token_ids`."""
        return [token for word in self.text.lower().split() for token in self.tokenizer.cut(word)]

    @property
    def sentences(self) -> list[str]:
        return split_sentences(self.text)

    @cached_property
    def token_ids(self) -> Ids:
        return self.tokenizer.vocabulary.tokens(self.text)

    @cached_property
    def sentence_stem_ids(self) -> tuple[Ids, ...]:
        """ROUGE's tokens, sentence by sentence: lower-case, stemmed, without punctuation."""
        sentences = [self.tokenizer.vocabulary.tokens_and_stems(sentence) for sentence in self.sentences]
        if "\n" in self.text.strip() or len(sentences) == 1:  # The splitter may also cut inside a token.
            self.token_ids = array("I", b"".join([tokens for tokens, _ in sentences]))
        return tuple([stems for _, stems in sentences])

    @property
    def stem_ids(self) -> Ids:
        return array("I", b"".join(self.sentence_stem_ids))
