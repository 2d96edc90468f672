"""What runs in CTranslate2's own process. In one process, two engines' thread pools slow each other."""

from functools import cache
from typing import Any

import ctranslate2


@cache
def _model(folder: str, has_encoder: bool, compute_type: str, threads: int) -> Any:
    engine = ctranslate2.Translator if has_encoder else ctranslate2.Generator
    return engine(folder, compute_type=compute_type, intra_threads=threads)


def generate(model: tuple, sources: list[list[str]], options: dict[str, Any]) -> list[list[int]]:
    return [result.sequences_ids[0] for result in _model(*model).generate_batch(sources, **options)]


def translate(model: tuple, sources: list[list[str]], options: dict[str, Any]) -> list[list[str]]:
    return [result.hypotheses[0] for result in _model(*model).translate_batch(sources, **options)]
