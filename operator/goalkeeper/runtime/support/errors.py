"""The two ways in which the operator ends without being at fault."""

from typing import Self


class StartupError(Exception):
    """Something the operator cannot run without. Its text is the one line that the user sees."""


class ClusterRestoredError(Exception):
    """An object went back in time, so the cache and the state in memory describe a future that was undone."""

    @classmethod
    def went_back(cls, what: str, known: int, found: int, *, field: str = "resourceVersion") -> Self:
        return cls(f"the {field} of {what} went back from {known} to {found}")
