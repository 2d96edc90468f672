"""Plain beam search."""

from collections.abc import Iterator, Sequence

from dasbench import Context, Document, ModelDecoder, Output, setting


class Beam(ModelDecoder):
    """Beam search on the generator's log-probability alone: no length penalty and no blocking."""

    beams: int = setting(5, "Hypotheses kept at each step.", ge=1, le=1024)

    def decode(self, documents: Sequence[Document], context: Context) -> Iterator[Output]:
        return self.search(documents, context, beams=self.beams)
