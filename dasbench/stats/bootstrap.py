"""Percentile bootstrap intervals over documents, from additive statistics."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

Array = NDArray[np.float64]

RESAMPLES = 1000
SEED = 0
TAIL = 0.025
CHUNK_CELLS = 2**20
DRAWS_AT_ONCE = 2**13
"""Few enough to count within the processor's cache."""
SIGNATURE = f"ci:95%,percentile,resamples={RESAMPLES},seed={SEED}"


@dataclass(frozen=True, slots=True)
class Estimate:
    """A value and its 95% interval. None stands for whatever is undefined."""

    value: float | None
    low: float | None = None
    high: float | None = None


def resampled_sums(
    tables: Sequence[Array], resamples: int = RESAMPLES, seed: int = SEED, chunk_cells: int = CHUNK_CELLS
) -> list[Array]:
    """For each table [documents, statistics], its column sums in each resample [resamples, statistics].

    All tables see the same resamples, which depend only on `seed` and the number of documents.
    So the sums of two systems on the same documents are paired, even from separate calls.
    """
    table = _on_exact_grid(np.hstack(tables))
    documents = len(table)
    generator = np.random.default_rng(seed)
    sums = np.empty((resamples, table.shape[1]))
    chunk = np.empty((min(max(chunk_cells // documents, 1), resamples), documents))
    at_once = max(DRAWS_AT_ONCE // documents, 1)
    for start in range(0, resamples, len(chunk)):
        times_drawn = chunk[: resamples - start]
        for rows in np.split(times_drawn, range(at_once, len(times_drawn), at_once)):
            drawn = generator.integers(documents, size=rows.shape)
            drawn += documents * np.arange(len(rows))[:, None]
            rows[:] = np.bincount(drawn.ravel(), minlength=rows.size).reshape(rows.shape)
        sums[start : start + len(chunk)] = times_drawn @ table
    return np.split(sums, np.cumsum([part.shape[1] for part in tables])[:-1], axis=1)


def _on_exact_grid(table: Array) -> Array:
    """Round off each column's last bits, so that no resample's sum needs rounding.

    A sum is then the same in any order, whatever the chunk size, BLAS library or number of threads.
    """
    _, exponents = np.frexp(np.abs(table).max(axis=0) * len(table))
    rounded: Array = np.ldexp(np.rint(np.ldexp(table, 52 - exponents)), exponents - 52)
    return rounded


def estimate(value: float, resampled: Array, documents: int) -> Estimate:
    """`value` with the central 95% of its resampled values.

    There is no interval for one document, or where more than a tail's worth of resamples is undefined.
    """
    if not math.isfinite(value):
        return Estimate(None)
    defined = resampled[np.isfinite(resampled)]
    if documents < 2 or len(defined) < (1 - TAIL) * len(resampled):
        return Estimate(value)
    bounds = np.quantile(defined, [TAIL, 1 - TAIL]).tolist()
    # On constant data, rounding must not put a value outside its own interval.
    low, high = (value if math.isclose(bound, value, rel_tol=1e-9, abs_tol=1e-9) else bound for bound in bounds)
    return Estimate(value, low, high)
