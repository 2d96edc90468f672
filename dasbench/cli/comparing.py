"""The commands that compare systems."""

import typer

app = typer.Typer()
