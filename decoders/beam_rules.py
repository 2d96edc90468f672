"""Beam search with the usual rules: a length penalty (Wu et al. 2016) and blocking (Paulus et al. 2017)."""

from collections.abc import Iterator, Sequence
from typing import Literal

from dasbench import Context, Document, Output, setting

from .beam import Beam


class BeamRules(Beam):
    """Beam search with a length penalty, in which no trigram may occur twice."""

    length_penalty: float = setting(1.0, "The penalty's exponent; larger favours longer summaries.", ge=-10, le=10)
    penalty: Literal["power", "gnmt"] = setting("power", "Divide by length^p, or by ((5 + length) / 6)^p.")
    block_ngram: int = setting(3, "No n-gram of this many model tokens may repeat; 0 turns that off.", ge=0)

    def decode(self, documents: Sequence[Document], context: Context) -> Iterator[Output]:
        return self.search(
            documents,
            context,
            beams=self.beams,
            length_penalty=self.length_penalty,
            penalty=self.penalty,
            block_ngram=self.block_ngram,
        )
