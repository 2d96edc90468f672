"""The task behind `--task PATH`."""

from dasbench import Task


class Files(Task):
    """Your own file or folder, with source and reference columns. Give its path as the task."""
