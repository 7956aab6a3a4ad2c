"""Waiting for a condition on a machine that may be slow."""

import time

DEFAULT_TIMEOUT = 60.0
SHORTEST_INTERVAL, LONGEST_INTERVAL = 0.05, 0.25


def eventually(probe, *, timeout=DEFAULT_TIMEOUT, interval=None):
    """Calls `probe` until it gives a true value, and returns that. A failed assertion or lookup counts as not yet.

    Without an `interval`, a long wait asks less often, since asking costs the servers CPU too.
    """
    began = time.monotonic()
    while True:
        try:
            if value := probe():
                return value
            last = repr(value)
        except (AssertionError, LookupError) as error:
            last = repr(error)
        if (waited := time.monotonic() - began) > timeout:
            raise AssertionError(f"not true within {timeout:g} s; last seen: {last}")
        time.sleep(interval or min(max(waited / 10, SHORTEST_INTERVAL), LONGEST_INTERVAL))


def consistently(probe, *, duration=2.0, interval=SHORTEST_INTERVAL):
    """Fails as soon as `probe` gives a false value within `duration`."""
    deadline = time.monotonic() + duration
    while time.monotonic() < deadline:
        value = probe()
        assert value, f"stopped being true: {value!r}"
        time.sleep(interval)
