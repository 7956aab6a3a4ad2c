"""Runs parts of the runtime on an event loop of their own, so that a test can stay synchronous."""

import asyncio
import inspect
import threading

import uvloop
from kubernetes.aio.client.configuration import Configuration

from goalkeeper.core.model.effects import StartWatch
from goalkeeper.core.model.inputs import ListCompleted
from goalkeeper.kube.client import ApiClient
from goalkeeper.kube.config import ClusterConfig
from goalkeeper.objects.identity import STANDING_KINDS
from goalkeeper.runtime.support.background import BackgroundTasks
from goalkeeper.runtime.watch.manager import WatchManager
from tests.support.waiting import eventually


class Parts:
    """`inputs` collects what the engine would be fed."""

    def __init__(self, url, ca_file, token):
        self.inputs = []
        self._configuration = Configuration(host=url, ssl_ca_cert=str(ca_file))
        self._kubes = []
        self._may_fail_with = ()
        self.use_token(token)
        self._loop = uvloop.new_event_loop()
        self._thread = threading.Thread(target=self._loop.run_forever, daemon=True)
        self._thread.start()
        self.tasks = self.run(BackgroundTasks)
        self.kube = self.run(self.connect)

    def use_token(self, token):
        self._configuration.api_key["BearerToken"] = f"Bearer {token}"

    def connect(self, **options):
        self._kubes.append(ApiClient(ClusterConfig(self._configuration), **options))
        return self._kubes[-1]

    def run(self, function, *arguments, **options):
        async def call():
            result = function(*arguments, **options)
            return await result if inspect.iscoroutine(result) else result

        return asyncio.run_coroutine_threadsafe(call(), self._loop).result(timeout=120)

    def watches(self, **options):
        streams = self.run(self.connect, reuse_connections=False)
        return self.run(
            WatchManager, kube=self.kube, streams=streams, tasks=self.tasks, feed=self.inputs.append, **options
        )

    def start_watches(self, *kinds, **options):
        """Watches the standing kinds and these, and waits until all are listed."""
        watches = self.watches(**options)
        self.run(watches.start, lambda: None)
        for kind in set(kinds) - set(STANDING_KINDS):
            self.run(watches.watch, StartWatch(kind))
        eventually(lambda: all(self.fed(ListCompleted, kind=kind) for kind in (*STANDING_KINDS, *kinds)))
        return watches

    def fed(self, type, since=0, **fields):
        matching = (each for each in self.inputs[since:] if isinstance(each, type))
        return [each for each in matching if all(getattr(each, name) == value for name, value in fields.items())]

    def take_failure(self, type):
        """Waits until a task has failed, which `close` then accepts if the error has this type."""
        self._may_fail_with = type
        eventually(self.tasks.failure.done)
        return self.tasks.failure.result()

    def close(self):
        self.run(self.tasks.cancel_all)
        for kube in self._kubes:
            self.run(kube.close)
        self._loop.call_soon_threadsafe(self._loop.stop)
        self._thread.join()
        if self.tasks.failure.done() and not isinstance(self.tasks.failure.result(), self._may_fail_with):
            raise self.tasks.failure.result()
