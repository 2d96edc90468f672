"""A decoder, a metric and a task for dasbench."""
