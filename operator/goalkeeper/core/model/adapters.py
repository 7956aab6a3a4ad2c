"""Gives pydantic's reader and writer for a stored type."""

from collections.abc import Callable
from functools import cache
from typing import Any

from pydantic import TypeAdapter

# Each is built once, and only when needed: that takes longer than most of its uses.
adapter_for: Callable[[type], TypeAdapter[Any]] = cache(TypeAdapter)
