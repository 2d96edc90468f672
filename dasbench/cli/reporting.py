"""The commands that make reports and sweeps."""

import typer

app = typer.Typer()
