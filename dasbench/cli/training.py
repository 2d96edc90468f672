"""The command that trains generators."""

import typer

app = typer.Typer()
