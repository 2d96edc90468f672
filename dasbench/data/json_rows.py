"""Streaming the objects of a JSON lines file or of a JSON array."""

import json
import re
from collections.abc import Iterator
from pathlib import Path

from dasbench.data.streams import MAX_CHARACTERS, TextStream, fault, open_text, too_long

_CHUNK = 1 << 20
_SPACE = re.compile(r"[\s\ufeff]*")  # files joined end to end keep their byte-order marks
_SHAPE = "The file must hold one JSON object a line, or one array of objects."


def _unique_keys(pairs: list[tuple[str, object]]) -> dict[str, object]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        raise ValueError("a key occurs twice in one object")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_unique_keys, parse_float=str)


def read_json(path: Path, encoding: str | None) -> Iterator[tuple[int, dict[str, object]]]:
    """Each object, with the line that it starts on."""
    with open_text(path, encoding) as stream:
        cursor = _Cursor(path, stream)
        if not cursor.skip("["):
            while cursor.peek():
                yield cursor.next_object()
            return
        while not cursor.skip("]"):
            yield cursor.next_object()
            if not cursor.skip(",") and cursor.peek() != "]":
                raise fault(path, cursor.line, f"a ',' or the closing ']' is missing. {_SHAPE}")
        if cursor.peek():
            raise fault(path, cursor.line, f"there is more after the array's end. {_SHAPE}")


class _Cursor:
    """A position in a text of which only a window is in memory."""

    def __init__(self, path: Path, stream: TextStream) -> None:
        self.line = 1
        self._path = path
        self._stream = stream
        self._window = ""
        self._at = 0

    def peek(self) -> str:
        """The next character that is not a space, or nothing at the end."""
        while True:
            if space := _SPACE.match(self._window, self._at):
                self._move(space.end())
            if self._at < len(self._window) or not self._extend():
                return self._window[self._at : self._at + 1]

    def skip(self, mark: str) -> bool:
        found = self.peek() == mark
        self._at += found
        return found

    def next_object(self) -> tuple[int, dict[str, object]]:
        if self.peek() != "{":
            found = repr(self._window[self._at : self._at + 20]) if self.peek() else "the end of the file"
            raise fault(self._path, self.line, f"expected a JSON object, found {found}. {_SHAPE}")
        line = self.line
        while True:
            try:
                fields, end = _DECODER.raw_decode(self._window, self._at)
            except json.JSONDecodeError as error:
                at_edge = error.msg.startswith("Unterminated") or error.pos > len(self._window) - 16
                if at_edge and len(self._window) - self._at > MAX_CHARACTERS:
                    raise too_long(self._path, line) from None
                if not (at_edge and self._extend()):
                    cause = error.msg.removesuffix(" at").removesuffix(" starting")
                    raise fault(
                        self._path, line, f"the object here is cut short or not JSON ({cause}). {_SHAPE}"
                    ) from None
            except RecursionError:
                raise fault(
                    self._path, line, "the JSON is nested past the limit of about 1,000 levels. Flatten it."
                ) from None
            except ValueError as error:
                raise fault(self._path, line, f"{error}. Mend the object.") from None
            else:
                self._move(end)
                return line, fields

    def _move(self, to: int) -> None:
        self.line += self._window.count("\n", self._at, to)
        self._at = to

    def _extend(self) -> bool:
        more = self._stream.read(_CHUNK)
        self._window, self._at = self._window[self._at :] + more, 0
        return bool(more)
