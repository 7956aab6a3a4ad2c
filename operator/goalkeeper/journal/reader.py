"""Reads a journal file of any format as checked entries of the present one."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any, BinaryIO, NamedTuple

import orjson
from pydantic import ValidationError

from goalkeeper.core.model.adapters import adapter_for
from goalkeeper.core.model.inputs import Tick
from goalkeeper.core.model.settings import Settings
from goalkeeper.journal import entries, format1
from goalkeeper.objects.identity import Json

_TYPES = entries.INPUTS | entries.DECISIONS
_MAX_HEADER_BYTES = 2**20
_MAX_WORKERS = 100_000


class JournalError(Exception):
    """A file cannot be read as a journal. The message names the line and the cause."""

    def __init__(self, path: Path, line: int | None, cause: str) -> None:
        super().__init__(f"{path}: {cause}" if line is None else f"{path}:{line}: {cause}")


class Entry(NamedTuple):
    """One line of a journal."""

    line: int
    name: str
    value: Json
    input_or_effect: Any = None  # the value as an Input or an Effect, if it is one


class Journal:
    """Reads the header at once, and the entries when iterated. Raises JournalError."""

    def __init__(self, path: Path, stream: BinaryIO) -> None:
        self.path = path
        self.torn_at: int | None = None  # the last line, if it is incomplete
        self._stream = stream
        self.format, self.written_by, self.settings = self._read_header()

    def __iter__(self) -> Iterator[Entry]:
        for number, text in enumerate(iter(lambda: self._stream.readline(entries.MAX_LINE_BYTES), b""), start=2):
            if not text.strip():
                continue
            try:
                parsed = orjson.loads(text)
            except orjson.JSONDecodeError as error:
                if text.endswith(b"\n"):
                    raise JournalError(self.path, number, f"not valid JSON: {error.msg}") from None
                if len(text) == entries.MAX_LINE_BYTES:
                    raise JournalError(self.path, number, f"longer than {len(text) // 2**20} MiB") from None
                self.torn_at = number
                return
            yield self._entry(number, format1.migrate(parsed) if self.format == 1 else parsed)

    def _read_header(self) -> tuple[int, str, Settings]:
        text = self._stream.readline(_MAX_HEADER_BYTES)
        try:
            parsed = orjson.loads(text.decode("utf-8-sig"))
        except ValueError:
            parsed = None
        match parsed:
            case [entries.HEADER, {"format": int(found)}] if found > entries.FORMAT:
                cause = f"its format is {found}, and this version reads up to {entries.FORMAT}; use a newer goalkeeper"
            case [entries.HEADER, {"format": int(found), "goalkeeper": str(version), "settings": settings}] if (
                found > 0
            ):
                typed = self._typed(1, "Settings", Settings, settings)
                if typed.workers <= _MAX_WORKERS:
                    return found, version, typed
                cause = f"Settings.workers: must be at most {_MAX_WORKERS}"
            case None if f'["{entries.HEADER}",'.encode().startswith(text[:11]) and not text.endswith(b"\n"):
                cause = "cut off within its header" if text else "is empty"
            case _:
                cause = "not a Goalkeeper journal: it does not begin with a journal's header"
        raise JournalError(self.path, 1, cause)

    def _entry(self, number: int, parsed: Json) -> Entry:
        match parsed:
            case [str(name), value] if name in _TYPES:
                return Entry(number, name, value, self._typed(number, name, _TYPES[name], value))
            case [entries.RESUME, value] if value is not None:
                return Entry(number, entries.RESUME, value, self._typed(number, entries.RESUME, Tick, value))
            case [entries.CONTINUE as name, value]:
                return Entry(number, name, self._typed(number, name, entries.Continuation, value))
            case [entries.STEPS, count] if type(count) is not int or not 0 < count <= entries.MAX_STEPS:
                raise JournalError(self.path, number, f"a count of steps must be from 1 to {entries.MAX_STEPS}")
            case [entries.STATE | entries.RESUME | entries.STEPS | entries.END as name, value]:
                return Entry(number, name, value)
            case [entries.HEADER, _]:
                raise JournalError(self.path, number, "a second header; give each file as its own argument")
        raise JournalError(self.path, number, "not a journal entry")

    def _typed(self, number: int, name: str, kind: type, value: Json) -> Any:
        try:
            return adapter_for(kind).validate_python(value)
        except ValidationError as error:
            problem = error.errors()[0]
            place = ".".join([name, *map(str, problem["loc"])])
            raise JournalError(self.path, number, f"{place}: {problem['msg']}") from None
