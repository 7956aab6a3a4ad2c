"""Wires one engine to everything that feeds it and carries out its effects."""

import contextlib
import logging
import secrets
import socket
from collections.abc import Callable
from dataclasses import replace
from typing import assert_never

from goalkeeper.core.engine import Engine
from goalkeeper.core.goals.goal import placement_of
from goalkeeper.core.model.effects import (
    CancelCall,
    CheckRequested,
    ConfirmWatch,
    Effect,
    Event,
    HttpCall,
    InternalError,
    SaveState,
    StartAccessReview,
    StartWatch,
    StatusChanged,
    StatusUpdate,
    StopAccessReview,
    StopWatch,
    Write,
)
from goalkeeper.core.model.functions import FunctionCall
from goalkeeper.core.model.rank import Level
from goalkeeper.core.model.timeline import TimelineEntry
from goalkeeper.journal.recorder import Recorder
from goalkeeper.kube.client import ApiClient
from goalkeeper.kube.config import ClusterConfig
from goalkeeper.objects.identity import NAMESPACE, PROBE, REMOTE_CLUSTER, Ref
from goalkeeper.runtime.checks.runner import CheckRunner
from goalkeeper.runtime.executors.access import AccessReviewer
from goalkeeper.runtime.executors.events import EventRecorder
from goalkeeper.runtime.executors.requests import RequestExecutor
from goalkeeper.runtime.executors.statuses import StatusWriter
from goalkeeper.runtime.incidents.recorder import IncidentRecorder
from goalkeeper.runtime.leader.driver import EngineDriver
from goalkeeper.runtime.leader.leadership import Leadership
from goalkeeper.runtime.probes.runner import ProbeRunner
from goalkeeper.runtime.remote.clusters import RemoteClusters
from goalkeeper.runtime.remote.metrics import RemoteClusterCollector
from goalkeeper.runtime.support import metrics
from goalkeeper.runtime.support.background import BackgroundTasks
from goalkeeper.runtime.support.clock import SteadyClock
from goalkeeper.runtime.support.garbage import manage_garbage
from goalkeeper.runtime.support.goal_metrics import GoalCollector
from goalkeeper.runtime.support.options import Options
from goalkeeper.runtime.watch.manager import WatchManager

log = logging.getLogger(__name__)

_WARM_CONNECTIONS = 4


class OperatorParts:
    """Builds the parts, and routes each effect to one. `cleanup` closes what they open."""

    def __init__(
        self, options: Options, watched: tuple[str, ...], config: ClusterConfig, cleanup: contextlib.AsyncExitStack
    ) -> None:
        self._options = options
        self._config = config
        self._cleanup = cleanup
        self._identity = identity = f"{socket.gethostname()}_{secrets.token_hex(4)}"
        self.tasks = tasks = BackgroundTasks()
        self.kube = kube = self._connect()
        # In a storm every open connection of `kube` is busy, and a new one would begin with a TLS handshake.
        self._critical_kube = critical_kube = self._connect()

        self._settings = replace(options.engine_settings(identity), watch_namespaces=watched)
        self._recorder = Recorder(self._settings, options.journal)
        cleanup.callback(self._recorder.close)
        self.driver = driver = EngineDriver(
            self._recorder,
            clock := SteadyClock(),
            carry_out=self._carry_out,
            may_step=lambda: self.leadership.may_step(),
            ran=lambda: self.statuses.engine_ran(),
            fail=tasks.fail,
        )
        feed = driver.feed
        self.watches = WatchManager(
            kube=kube,
            streams=self._connect(reuse_connections=False),
            tasks=tasks,
            feed=feed,
            pools=(kube, critical_kube),
            namespaces=watched,
        )
        self._access = AccessReviewer(kube=kube, tasks=tasks, feed=feed)
        self.leadership: Leadership = Leadership(
            options,
            identity,
            kube=kube,
            critical_kube=critical_kube,
            lease_kube=self._connect(),
            tasks=tasks,
            watches=self.watches,
            feed=feed,
            resume=self._resume_work,
            drop_requests=self._drop_work,
        )
        may_act = self.may_act
        self._remotes: RemoteClusters = RemoteClusters(
            kube=kube,
            tasks=tasks,
            feed=feed,
            may_act=may_act,
            urgent=lambda: self.engine.urgent,
            allowed_hosts=self._settings.allow_http_hosts,
        )
        cleanup.push_async_callback(self._remotes.close)
        self._requests: RequestExecutor = RequestExecutor(
            kube=kube,
            critical_kube=critical_kube,
            tasks=tasks,
            clock=clock,
            feed=feed,
            may_act=may_act,
            watches=self.watches,
            send_remote=self._remotes.send,
        )
        cleanup.push_async_callback(self._requests.close)
        self.statuses: StatusWriter = StatusWriter(
            kube=kube,
            tasks=tasks,
            feed=feed,
            may_act=may_act,
            busy=lambda: self.engine.busy,
            urgent=lambda: self.engine.urgent,
        )
        self.events = EventRecorder(
            kube=kube, identity=identity, may_act=may_act, busy=lambda: self.engine.busy, level_of=self._level_of
        )
        self.incidents: IncidentRecorder = IncidentRecorder(
            kube=kube,
            tasks=tasks,
            engine=lambda: self.engine,
            may_act=may_act,
            status_backlog=lambda: self.statuses.backlog,
            operator_namespace=options.namespace,
            namespaces=watched,
            history=options.incident_history,
        )
        self.probes: ProbeRunner = ProbeRunner(
            kube=self._connect(),
            tasks=tasks,
            feed=feed,
            may_act=may_act,
            urgent=lambda: self.engine.urgent,
            allowed_hosts=self._settings.allow_http_hosts,
        )
        cleanup.push_async_callback(self.probes.close)
        self._checks = CheckRunner(
            kube=self._connect(),
            settings=self._settings,
            tasks=tasks,
            feed=feed,
            engine=lambda: self.engine,
            remote_client=self._remotes.client_of,
        )

        self._goal_metrics: GoalCollector = GoalCollector(lambda ref: self.engine.get(ref))
        for collector in (
            self._goal_metrics,
            metrics.EngineCollector(lambda: self.engine.gauges()),
            RemoteClusterCollector(self._remotes),
        ):
            metrics.REGISTRY.register(collector)
            cleanup.callback(metrics.REGISTRY.unregister, collector)
        metrics.LOADED.set_function(lambda: self.engine.loaded)
        metrics.WATCHES_HEALTHY.set_function(lambda: self.watches.healthy and watched == options.watch_namespace)
        metrics.JOURNAL_FAILING.set_function(lambda: self._recorder.is_failing)
        metrics.STATUS_BACKLOG.set_function(lambda: self.statuses.backlog if may_act() else 0)

    @property
    def engine(self) -> Engine:
        return self._recorder.engine

    def start(self, claim_signals: Callable[[], None]) -> None:
        """Starts the watches, the election and the background jobs."""
        log.info("Started as %s against %s, listening on %s", self._identity, self.kube.server, self._options.listen)
        self.watches.start(claim_signals)
        self._access.start(self.watches)
        # Not standing kinds, so that Goals keep running in a cluster that lacks their CRDs.
        self.watches.watch_whole(PROBE, report=self.probes.on_watch, deliver=self.probes.on_event)
        self.watches.watch_whole(REMOTE_CLUSTER, report=self._remotes.on_watch, deliver=self._remotes.on_event)
        self.leadership.start()
        for job in (
            self.statuses.run(),
            self.events.run(),
            self.incidents.run(),
            self._config.keep_fresh(),
            self.kube.keep_warm(_WARM_CONNECTIONS),
            self._critical_kube.keep_warm(_WARM_CONNECTIONS),
            manage_garbage(busy=lambda: self.engine.busy, loaded=lambda: self.engine.loaded and self.watches.listed),
        ):
            self.tasks.spawn(job)

    def may_act(self) -> bool:
        return self.leadership.may_act() and not self.tasks.failure.done()

    def _connect(self, *, reuse_connections: bool = True) -> ApiClient:
        kube = ApiClient(self._config, reuse_connections=reuse_connections, on_error=metrics.count_api_error)
        self._cleanup.push_async_callback(kube.close)
        return kube

    def _level_of(self, subject: Ref) -> Level:
        """The priority level of a Goal or Task, after its Namespace's cap."""
        spec = (self.engine.get(subject) or {}).get("spec") or {}
        namespace = self.engine.get(NAMESPACE.ref("", subject.namespace))
        labels = (namespace["metadata"].get("labels") if namespace else None) or {}
        return placement_of(subject, spec, labels, self._settings).rank.level

    def _drop_work(self) -> None:
        self._requests.cancel_all()
        self.statuses.clear()
        self.incidents.clear()
        self._goal_metrics.clear()
        self.probes.pause()
        self._remotes.pause()
        self._checks.cancel_all()

    def _resume_work(self) -> None:
        self._remotes.start_over()
        self.driver.wake()

    def _carry_out(self, effect: Effect) -> None:
        match effect:
            case Write() | HttpCall():
                self._requests.start(effect)
            case SaveState():
                self.leadership.save(effect)
            case Event():
                self.events.add(effect)
            case CancelCall():
                self._requests.cancel(effect.id)
            case StartAccessReview() | StopAccessReview() if effect.permission.cluster:
                self._remotes.session(effect.permission.cluster).carry_out(effect)
            case StartWatch() | StopWatch() | ConfirmWatch() if effect.kind.cluster:
                self._remotes.session(effect.kind.cluster).carry_out(effect)
            case StartAccessReview():
                self._access.check(effect.permission)
            case StopAccessReview():
                self._access.uncheck(effect.permission)
            case StartWatch():
                self.watches.watch(effect)
            case StopWatch():
                self.watches.unwatch(effect)
            case ConfirmWatch():
                self.watches.confirm(effect.kind)
            case StatusChanged():
                self.statuses.changed(effect)
            case StatusUpdate():
                self.statuses.update(effect)
                self._goal_metrics.update(effect)
            case TimelineEntry():
                self.incidents.add(effect)
            case InternalError():
                self.events.log_internal_error(effect)
            case CheckRequested():
                self._checks.request(effect.ref)
            case FunctionCall():
                raise AssertionError("only a worker's engine calls functions")
            case _:
                assert_never(effect)
