"""A metric that is a mean over documents."""

from dasbench import MeanMetric, Value


class Compression(MeanMetric):
    """The summary's length as a percentage of its source's."""

    values = (Value("compression", "neither"),)
    needs_source = True
    against_human = True  # Adds the human summaries' figure, and delta_compression.

    def measure(self, pair):
        source = len(pair.source.tokens)
        return 100 * len(pair.output.tokens) / source if source else None
