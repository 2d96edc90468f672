"""CNN/DailyMail 3.0.0 (Hermann et al. 2015; See et al. 2017)."""

from dasbench import HubTask


class CnnDm(HubTask):
    """News articles with their editors' highlights: CNN/DailyMail 3.0.0."""

    repo = "abisee/cnn_dailymail"
    files = "3.0.0/*.parquet"
    source_column = "article"
    reference_column = "highlights"
    published_sizes = (287_113, 13_368, 11_490)
    instruction = "Summarise the news article above in three or four short sentences."
