"""Child processes and a private folder, none of which outlives this process."""

import socket
import subprocess
import sys
import tempfile
from collections.abc import Mapping, Sequence
from pathlib import Path

from goalkeeper.sandbox import reaper


class ProcessGroup:
    def __init__(self) -> None:
        self.folder = Path(tempfile.mkdtemp(prefix="goalkeeper-"))
        self._children: list[subprocess.Popen[bytes]] = []
        self._reaper = subprocess.Popen(
            [sys.executable, "-I", "-S", reaper.__file__, self.folder],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.DEVNULL,
            process_group=0,
        )
        self.id = self._reaper.pid

    def log_of(self, name: str) -> Path:
        return self.folder / f"{name}.log"

    def spawn(
        self, name: str, command: Sequence[str | Path], *, env: Mapping[str, str] | None = None
    ) -> subprocess.Popen[bytes]:
        with self.log_of(name).open("ab") as log:
            child = subprocess.Popen(
                command,
                cwd=self.folder,
                env=env,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                process_group=self.id,
            )
        self._children.append(child)
        return child

    def close(self) -> None:
        """Kills every child and removes the folder."""
        if self._reaper.returncode is not None:
            return
        for child in self._children:
            child.kill()
            child.wait()
        self._reaper.communicate()


def free_port() -> int:
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return int(probe.getsockname()[1])
