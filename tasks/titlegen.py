"""Title generation from the abstracts of scientific papers."""

from dasbench import Task


class TitleGen(Task):
    """Abstracts of scientific papers, with their titles as the summaries. Needs --data."""

    source_column = "abstract"
    reference_column = "title"
    instruction = "Write the title of the scientific paper that has the abstract above."
