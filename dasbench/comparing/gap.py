"""Gap closed: how much of plain beam search's distance to the human summaries a system removes."""

import math
from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from dasbench.comparing.measuring import Measured
from dasbench.comparing.systems import System
from dasbench.stats.bootstrap import Array, Estimate
from dasbench.stats.paired import Series

GAP_CLOSED = "gap_closed"
GAP_MEASURES = ("delta_len", "delta_nov1", "delta_nov3", "delta_rep1", "delta_rep3")
_FRAMING = ("max_tokens", "max_source_tokens", "prompt", "chat")
_USUAL_BEAMS = 5


@dataclass(frozen=True)
class GapClosed:
    """In percent: 0 is as far from the humans as `baseline`, and 100 is level with them."""

    estimate: Estimate
    baseline: str
    counted: tuple[str, ...]
    """The measures on which the baseline's own interval excludes zero."""
    opened: tuple[str, ...]
    """The other measures, on which this system is clearly further from the humans."""

    def to_json(self) -> dict[str, Any]:
        return asdict(self.estimate) | {"baseline": self.baseline, "counted": self.counted, "opened": self.opened}


def plain_beam_for(system: System, candidates: Sequence[System]) -> System | None:
    """The `beam` run of the same model that is set up most like `system`.

    A system with no known model is held against `beam` only where there is no choice of model.
    """
    record = system.record
    model = record.model.fingerprint if record and record.model else None
    beams = [
        (one, one.record.settings, one.record.model.fingerprint)
        for one in candidates
        if one.record and one.record.model and one.record.decoder == "beam"
        if not one.record.settings.get("min_tokens") and model in (None, one.record.model.fingerprint)
    ]
    if len({fingerprint for _, _, fingerprint in beams}) != 1:
        return None
    own = record.settings if record else {}
    unlike = [
        (sum(settings.get(key) != own[key] for key in _FRAMING if key in own), settings.get("beams") != _USUAL_BEAMS)
        for _, settings, _ in beams
    ]
    return beams[unlike.index(min(unlike))][0]


def gap_closed(seeds: Sequence[Measured], beam: Measured, name: str) -> tuple[GapClosed, Series | None]:
    """The mean over a system's seeds. Undefined if no measure counts, or if the system lacks one that does."""
    known = [measure for measure in GAP_MEASURES if measure in beam.series]
    counted = tuple(measure for measure in known if _excludes_zero(beam.series[measure].estimate))
    system = Measured.mean(seeds)
    others = [measure for measure in known if measure not in counted and measure in system.series]
    opened = tuple(measure for measure in others if (system.against(beam, measure).estimate.low or 0) > 0)
    if not counted or any(measure not in system.series for measure in counted):
        return GapClosed(Estimate(None), name, counted, opened), None
    series, signed = (Series.mean([_closed(one, beam, counted, folded=way) for one in seeds]) for way in (True, False))
    # Resampling can only lengthen a distance that is near zero, which would pull the upper end too low.
    high = signed.estimate.high
    estimate = series.estimate if high is None else replace(series.estimate, high=min(high, 100.0))
    return GapClosed(estimate, name, counted, opened), series if math.isfinite(series.value) else None


def _excludes_zero(estimate: Estimate) -> bool:
    return estimate.low is not None and estimate.high is not None and (estimate.low > 0 or estimate.high < 0)


def _closed(system: Measured, beam: Measured, counted: Sequence[str], *, folded: bool) -> Series:
    """Unless `folded`, each of the system's distances stays on its observed side of zero, or turns negative."""

    def share(measure: str, part: str) -> Array:
        ours, theirs = system.series[measure], beam.series[measure]
        distance = getattr(ours, part) * math.copysign(1, ours.value)
        closed: Array = 100 - 100 * np.divide(np.abs(distance) if folded else distance, np.abs(getattr(theirs, part)))
        return closed

    with np.errstate(divide="ignore", invalid="ignore"):
        value, resampled, left_out = (
            np.mean([share(measure, part) for measure in counted], axis=0)
            for part in ("value", "resampled", "left_out")
        )
    return Series(float(value), resampled, left_out)
