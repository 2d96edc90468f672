"""What a system cost to prepare and to decode, and on what."""

from collections.abc import Sequence
from dataclasses import dataclass
from statistics import fmean

from dasbench.comparing.systems import System
from dasbench.plugins.defaults import REFERENCE_DECODER
from dasbench.runs.record import RunRecord

_FRAMING = ("max_tokens", "max_source_tokens", "prompt", "chat")
_USUAL_BEAMS = 5


@dataclass(frozen=True)
class Cost:
    """Means over a system's seeds."""

    seconds_per_document: float
    prepare_seconds: float
    hardware: str
    """Costs are comparable only where this is equal."""
    times_beam: float | None
    """Decoding time over that of the same model's `beam`, where both ran on like hardware."""


def plain_beam_for(system: System, candidates: Sequence[System]) -> System | None:
    """The `beam` run of the same model that is set up most like `system`.

    A system with no known model is held against `beam` only where there is no choice of model.
    """
    record = system.record
    model = record.model.fingerprint if record and record.model else None
    beams = [
        (one, one.record.settings, one.record.model.fingerprint)
        for one in candidates
        if one.record and one.record.model and one.record.decoder == REFERENCE_DECODER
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


def default_baseline(systems: Sequence[System]) -> System:
    """Plain beam search, or else the first system."""
    return next(filter(None, (plain_beam_for(one, systems) for one in systems)), systems[0])


def cost_of(records: Sequence[RunRecord], beam: RunRecord | None) -> Cost | None:
    """Seeds that ran on other hardware than the first, or than `beam`, are left out of the means."""
    if not records:
        return None
    kinds = [_hardware(record) for record in records]
    like_beam = beam is not None and _hardware(beam) in kinds
    hardware = _hardware(beam) if beam and like_beam else kinds[0]
    timings = [record.timing for record, kind in zip(records, kinds, strict=True) if kind == hardware]
    seconds = fmean(timing.decode_seconds for timing in timings)
    reference = beam.timing.decode_seconds if beam and like_beam else 0
    return Cost(
        seconds_per_document=seconds / records[0].data.n,
        prepare_seconds=fmean(timing.prepare_seconds for timing in timings),
        hardware=hardware,
        times_beam=seconds / reference if reference else None,
    )


def _hardware(record: RunRecord) -> str:
    hardware = record.hardware
    parts = [
        hardware.name,
        hardware.device == "cpu" and f"{hardware.threads} thread{'s' * (hardware.threads != 1)}",
        hardware.workers > 1 and f"{hardware.workers} workers",
        record.model and record.model.dtype,
    ]
    return ", ".join(part for part in parts if part)
