"""The lead baseline."""

from collections.abc import Iterator, Sequence
from itertools import islice

from dasbench import Context, Decoder, Document, Output, setting, split_sentences


class Lead(Decoder):
    """The document's first sentences, one a line, with no model."""

    uses_model = False

    sentences: int = setting(3, "How many to take. The end of a line ends a sentence.", ge=1)

    def decode(self, documents: Sequence[Document], context: Context) -> Iterator[Output]:
        for document in documents:
            sentences = (sentence for line in document.source.splitlines() for sentence in split_sentences(line))
            yield Output(document.id, "\n".join(islice(sentences, self.sentences)))
