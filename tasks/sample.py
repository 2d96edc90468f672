"""A small set that ships with the package."""

from pathlib import Path

from dasbench import Task


class Sample(Task):
    """Eighty short model-written news items, posts and notices, for trying the tool."""

    default_model = "google-t5/t5-small"
    instruction = "Summarise the text above in one or two sentences."
    caveat = "The sample task is small and model-written. It only shows the tool working; do not quote it."

    def data(self) -> Path:
        return Path(__file__).with_name("sample_data")
