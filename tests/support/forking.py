"""Starts `goalkeeper` by forking a process that has imported it, since the imports take longer than most tests."""

import multiprocessing
import os
import subprocess
import sys
from contextlib import suppress

_CONTEXT = multiprocessing.get_context("forkserver")
_CONTEXT.set_forkserver_preload([__name__, "tests.support.preloaded"])


class ForkedCommand:
    """Like `ProcessGroup.spawn` of the command, and with the parts of `subprocess.Popen` that tests use."""

    def __init__(self, group, name, arguments, env):
        log = group.log_of(name)
        log.touch()
        self._process = _CONTEXT.Process(target=_run, args=(arguments, env, group.folder, log, group.id))
        self._process.start()
        self.args, self.pid = arguments, self._process.pid

    @property
    def returncode(self):
        return self._process.exitcode

    def poll(self):
        return self.returncode

    def wait(self, timeout=None):
        self._process.join(timeout)
        if self.returncode is None:
            raise subprocess.TimeoutExpired(self.args, timeout)
        return self.returncode

    def send_signal(self, number):
        if self.returncode is None:
            with suppress(ProcessLookupError):
                os.kill(self.pid, number)

    def terminate(self):
        self._process.terminate()

    def kill(self):
        self._process.kill()


def _run(arguments, env, folder, log, group_id):
    from tests.support.preloaded import COMMAND

    os.setpgid(0, group_id)
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(env)
    with log.open("ab") as file:
        for stream in (sys.stdout, sys.stderr):
            os.dup2(file.fileno(), stream.fileno())
            stream.reconfigure(write_through=True)
    sys.argv = ["goalkeeper", *arguments]
    COMMAND()
