"""Webis-TLDR-17 (Völske et al. 2017), at the sizes of Scialom et al. 2020."""

from dasbench import HubTask

from .tldr import Tldr


class TldrWebis(HubTask):
    """The DAS paper's own Reddit corpus, with 100k/5k/5k posts drawn from its 3.8 million."""

    repo = "webis/tldr-17"
    files = "data/corpus-webis-tldr-17.zip"
    # The corpus's `body` and `normalizedBody` hold the whole post, summary included.
    source_column = "content"
    reference_column = "summary"
    skip_incomplete = True
    drawn_sizes = (100_000, 5_000, 5_000)
    instruction = Tldr.instruction
