"""What a worker process sees of the cluster: the TaskHandlers and the unfinished Tasks of its own types."""

import logging
from collections.abc import Callable

from goalkeeper.api.status import FINISHED_PHASES
from goalkeeper.core.model.inputs import Input, ListCompleted, ObjectDeleted, ObjectUpdated
from goalkeeper.core.model.watch_scope import WatchScope
from goalkeeper.kube.client import ApiClient
from goalkeeper.objects.identity import STANDING_KINDS, TASK, TASK_HANDLER, Kind, Object
from goalkeeper.runtime.support.background import BackgroundTasks
from goalkeeper.runtime.watch.requested import Deliver, RequestedWatches
from goalkeeper.runtime.watch.trimming import trim

log = logging.getLogger(__name__)


class WorkerWatches(RequestedWatches):
    """Two watches in one namespace. To the engine, every other kind is empty."""

    def __init__(
        self,
        namespace: str,
        types: tuple[str, ...],
        *,
        kube: ApiClient,
        streams: ApiClient,
        tasks: BackgroundTasks,
        feed: Callable[[Input], None],
    ) -> None:
        super().__init__(kube=kube, streams=streams, tasks=tasks, feed=feed, pools=(kube,))
        self._namespace = namespace
        self._types = types
        self._obstacles: dict[str, str] = {}  # by type, as last logged

    def start(self, handlers: list[Object]) -> None:
        """Starts watching. `handlers` are those that the namespace has now."""
        for kind in STANDING_KINDS:
            if kind not in (TASK, TASK_HANDLER):
                self._feed(ListCompleted(kind, "", False, (), 0))
        specs = {each["metadata"]["name"]: each.get("spec") or {} for each in handlers}
        for name in self._types:
            self._log_obstacle(name, specs.get(name))
        fields = [f"spec.type={self._types[0]}"] if len(self._types) == 1 else []
        # A rateLimit counts the starts from before this process, which finished Tasks tell too.
        if not any(specs.get(name, {}).get("rateLimit") for name in self._types):
            fields += [f"status.phase!={phase}" for phase in FINISHED_PHASES]
        self._watch(TASK_HANDLER, [], self._on_handler)
        self._watch(TASK, fields, self._on_task)

    def _watch(self, kind: Kind, fields: list[str], deliver: Deliver) -> None:
        connection = self._connections[kind, 0] = self._new_connection(
            kind, self._feed, scope=WatchScope(self._namespace)
        )
        connection.selectors = {"fieldSelector": ",".join(fields)} if fields else {}
        self._reflect(connection, deliver)

    def _on_handler(self, event: str, handler: Object) -> None:
        name, is_gone = handler["metadata"]["name"], event == "DELETED"
        if name in self._types:
            self._log_obstacle(name, None if is_gone else handler.get("spec") or {})
            self._feed(ObjectDeleted(handler) if is_gone else ObjectUpdated(trim(handler)))

    def _on_task(self, event: str, task: Object) -> None:
        is_wanted = event != "DELETED" and (task.get("spec") or {}).get("type") in self._types
        if is_wanted:
            self._feed(ObjectUpdated(trim(task)))
        if not is_wanted or (task.get("status") or {}).get("phase") in FINISHED_PHASES:
            self._feed(ObjectDeleted(task))

    def _log_obstacle(self, name: str, spec: Object | None) -> None:
        handler = TASK_HANDLER.ref(self._namespace, name)
        if spec is None:
            obstacle = f"there is no {handler}; create it with `external: true`"
        elif not spec.get("external"):
            obstacle = f"{handler} lacks `external: true`, so the operator runs them"
        else:
            obstacle = f"{handler} is suspended" if spec.get("suspend") else ""
        if obstacle != self._obstacles.get(name, ""):
            self._obstacles[name] = obstacle
            if obstacle:
                log.warning("Claiming no Tasks of type %s: %s", name, obstacle)
            else:
                log.info("Claiming Tasks of type %s", name)
