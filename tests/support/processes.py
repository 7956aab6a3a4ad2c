"""A real `goalkeeper` process that a test can read, freeze and end."""

import secrets
import signal
import sys

from tests.support.forking import ForkedCommand
from tests.support.waiting import eventually

COMMAND = (sys.executable, "-c", "from goalkeeper.cli.main import main; main()")


class ProcessUnderTest:
    may_fork = False  # tests/conftest.py allows it; benchmarks and the long drills start each process anew

    def __init__(self, cluster, role):
        self.name = f"{role}-{secrets.token_hex(3)}"
        self._group = cluster.plane.processes

    def spawn(self, command, env, *, is_plain=True):
        """Unless it `is_plain`, its environment may matter to the interpreter or to an import."""
        if self.may_fork and is_plain and tuple(command[: len(COMMAND)]) == COMMAND:
            self.process = ForkedCommand(self._group, self.name, command[len(COMMAND) :], env)
        else:
            self.process = self._group.spawn(self.name, command, env=env)

    @property
    def log(self):
        return self._group.log_of(self.name).read_text()

    def wait_until(self, condition, **waiting):
        """Like `eventually`, but fails at once, with the log, if the process exits."""

        def holds():
            if self.process.poll() is not None:
                raise RuntimeError(f"{self.name} exited with status {self.process.returncode}:\n{self.log}")
            return condition()

        eventually(holds, **waiting)

    def freeze(self):
        self.process.send_signal(signal.SIGSTOP)

    def thaw(self):
        self.process.send_signal(signal.SIGCONT)

    def kill(self):
        self.process.kill()
        self.process.wait()

    def stop(self):
        """Sends SIGTERM and returns the exit status."""
        self.process.terminate()
        return self.process.wait(timeout=60)
