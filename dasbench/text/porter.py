"""NLTK's Porter stemmer, the one rouge-score uses, without the cost of importing all of NLTK."""

import builtins
import importlib.util
from functools import cache, lru_cache
from pathlib import Path
from types import SimpleNamespace
from typing import Any, Protocol

from dasbench.text.vocabulary import WORDS_REMEMBERED

_ENDINGS = ("s", "e", "y", "i", "l", "ed", "ing", "er", "ator", "ion", "ism", "ic", "nt", "ou")
"""Every suffix that one of Porter's rules changes ends in one of these."""


class Stemmer(Protocol):
    def stem(self, word: str) -> str: ...


@lru_cache(WORDS_REMEMBERED)
def stem(word: str) -> str:
    """The stem of a lower-case word."""
    return _stemmer().stem(word) if word.endswith(_ENDINGS) else word


@cache
def _stemmer() -> Stemmer:
    stemmer: Stemmer
    try:
        stemmer = _run_porter_alone()["PorterStemmer"]()
    except (ImportError, OSError):  # An NLTK laid out otherwise: the same stems, a slower start.
        from nltk.stem.porter import PorterStemmer

        stemmer = PorterStemmer()
    return stemmer


def _run_porter_alone() -> dict[str, Any]:
    """Run `nltk/stem/porter.py` by itself: `import nltk` loads the whole toolkit and scipy.stats.

    From its package the file takes only an abstract base class and two names for its demo.
    """
    package = SimpleNamespace(StemmerI=object, redos=None, safe_print=None)

    def import_without_nltk(name: str, *arguments: Any) -> object:
        return package if name.partition(".")[0] == "nltk" else __import__(name, *arguments)

    spec = importlib.util.find_spec("nltk")
    if spec is None or spec.origin is None:
        raise ImportError("nltk")
    path = Path(spec.origin).parent / "stem" / "porter.py"
    names = {"__name__": __name__, "__builtins__": vars(builtins) | {"__import__": import_without_nltk}}
    exec(compile(path.read_bytes(), path, "exec"), names)
    return names
