"""Deciding which of a file's columns is the source, the reference, the output and the id."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from dasbench.errors import DasbenchError, unknown
from dasbench.progress import log

_ALIASES = {
    "id": "doc_id document_id example_id",
    "source": "sources src article document doc text content body input post source_text input_text",
    "reference": "references ref refs summary summaries highlights target tgt gold tldr "
    "reference_summary gold_summary human_summary target_text ground_truth",
    "output": "outputs prediction predictions pred hypothesis hyp candidate generated decoded "
    "generated_summary predicted_summary system_summary model_summary model_output system_output",
    "split": "",
}


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


_PLAIN_ALIASES = {role: {_plain(name) for name in names.split()} for role, names in _ALIASES.items()}

Positions = Mapping[str, tuple[int, ...]]
"""Where each role's columns stand in a header. Only `reference` can have several."""


@dataclass(frozen=True)
class Columns:
    """The roles that a reader needs, and what is known of their names."""

    required: tuple[str, ...]
    optional: tuple[str, ...]
    named: Mapping[str, str] = field(default_factory=dict)
    """The user's names. `a+b` gives several references, and an empty name ignores an optional role."""
    native: Mapping[str, str] = field(default_factory=dict)
    """The task's names, which count only in a header that has them all."""

    def __post_init__(self) -> None:
        for role in self.named:
            if role not in _ALIASES:
                raise unknown("--columns role", role, _ALIASES)

    def recognises(self, header: Sequence[str]) -> int:
        """How many of the required roles have a column in `header`."""
        matches = self._matches(header)
        return sum(bool(matches[role]) for role in self.required)

    def locate(self, header: Sequence[str], where: str) -> Positions:
        """Each role's columns, or an error that starts with `where` if one is missing or ambiguous."""
        matches = self._matches(header)
        for role, found in matches.items():
            names = [header[index] for index in found]
            if not found and (role in self.required or self.named.get(role)):
                raise DasbenchError(
                    f"{where}: there is no column '{self.named.get(role) or role}' among {_listed(header)}. "
                    f"Name the {role} column with --columns {role}=NAME."
                )
            if len({*names}) < len(names):
                raise DasbenchError(f"{where}: two columns are named '{names[0]}'. Rename one.")
            if len(names) > 1 and not (role == "reference" and (role in self.named or _numbered(names))):
                raise DasbenchError(
                    f"{where}: the {role} could be any of {_listed(names)}. Choose with --columns {role}={names[0]}."
                )
        return {role: found for role, found in matches.items() if found}

    def announce_rivals(self, header: Sequence[str], positions: Positions, path: Path) -> None:
        """Say so where a column named after its role wins over one with a usual alias."""
        used = {index for found in positions.values() for index in found}
        for role, found in positions.items():
            rivals = [header[index] for index in _aliased(header, role) if index not in used]
            if rivals and role not in self._names(header):
                log.info(
                    f"{path}: the {role} is read from '{header[found[0]]}', not {_listed(rivals)}. "
                    f"--columns {role}=NAME chooses."
                )

    def _names(self, header: Sequence[str]) -> Mapping[str, str]:
        is_native = all(_called(header, name) for name in self.native.values())
        return {**(self.native if is_native else {}), **self.named}

    def _matches(self, header: Sequence[str]) -> Positions:
        roles = self.required + self.optional
        names = self._names(header)
        matches = {role: _called(header, names[role]) for role in roles if role in names}
        taken = {index for role, found in matches.items() if role != "id" for index in found}
        free = ["" if index in taken else name for index, name in enumerate(header)]
        for role in roles:
            if role not in matches:
                matches[role] = _with_role(free, {role}, role) or _aliased(free, role)
        return matches


def _called(header: Sequence[str], name: str) -> tuple[int, ...]:
    """The columns of that name, or of all the names in `a+b`."""
    exact = tuple(index for index, column in enumerate(header) if column == name)
    if not name or exact:
        return exact if name else ()
    if "+" in name:
        parts = [_called(header, part.strip()) for part in name.split("+")]
        return sum(parts, ()) if all(parts) else ()
    return tuple(index for index, column in enumerate(header) if _plain(column) == _plain(name))


def _aliased(header: Sequence[str], role: str) -> tuple[int, ...]:
    return _with_role(header, _PLAIN_ALIASES[role], role)


def _with_role(header: Sequence[str], names: set[str], role: str) -> tuple[int, ...]:
    plain = _unnumbered if role == "reference" else _plain
    return tuple(index for index, column in enumerate(header) if len(column) < 100 and plain(column) in names)


def _unnumbered(name: str) -> str:
    return _plain(name).rstrip("0123456789")


def _numbered(names: Sequence[str]) -> bool:
    """Whether these are `reference1`, `reference2` and so on."""
    return len({*map(_unnumbered, names)}) == 1 and len({*map(_plain, names)}) == len(names)


def _listed(names: Sequence[str]) -> str:
    shown = [repr(name[:30]) for name in names[:12]]
    return ", ".join(shown) + (", …" if len(names) > len(shown) else "") or "none"
