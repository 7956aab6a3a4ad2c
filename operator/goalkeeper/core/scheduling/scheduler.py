"""The one scheduler. The ready slice of best rank starts next, or nothing does.

A response is taken only when no slice can start, or when it has waited for `RUN_AHEAD` evaluations. Both depend on
the scheduler's state alone, so when a response arrives changes nothing but how long the scheduler stands still.
"""

from collections import deque
from collections.abc import Callable
from dataclasses import replace

from goalkeeper.core.cache.store import Store
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.effects import CancelCall, Emit, Write
from goalkeeper.core.model.inputs import ListCompleted, ObjectDeleted, ObjectUpdated, Response, WatchFailed, WatchSynced
from goalkeeper.core.model.rank import Level, Rank
from goalkeeper.core.scheduling.actor import Actor, PendingRequest
from goalkeeper.core.scheduling.heap import Heap
from goalkeeper.core.scheduling.meter import NamespaceMeter
from goalkeeper.core.scheduling.sequencer import InFlightRequest, RemoteLane, Sequencer
from goalkeeper.core.scheduling.slow_lanes import SlowLanes
from goalkeeper.objects.identity import cluster_identity, in_cluster, ref_of, version_of
from goalkeeper.objects.patches import REPLICAS, scaled
from goalkeeper.objects.paths import value_at

RUN_AHEAD = 64
OVERDUE_AFTER = 10.0  # seconds


class Scheduler:
    """Queues evaluations and requests by rank, and applies what the requests did to the cache.

    Without `orders_responses` it takes each as it comes. That suits a worker process, which no plan predicts.
    """

    def __init__(self, *, concurrency: int, orders_responses: bool, store: Store, clock: Clock, emit: Emit) -> None:
        self._concurrency = concurrency
        self._orders_responses = orders_responses
        self._store = store
        self._emit = emit
        self._clock = clock
        self.last_id = 0
        self.preemptions = 0
        self.evaluations_done = 0
        self._empty()

    def reset(self) -> None:
        """Forgets all queued work and all requests in flight."""
        for request in list(self.sequencer.in_flight.values()):
            self.sequencer.end(request)
            self._release_events(request)
        self._empty()

    def _empty(self) -> None:
        self.evaluations: Heap[Actor, Rank] = Heap()
        self.requests: Heap[Actor, Rank] = Heap()
        # Actors that wait for a watch or an access check. Nothing worse starts meanwhile, so loading changes no order.
        self.loading: Heap[Actor, Rank] = Heap()
        self.sequencer = Sequencer()
        self.meter = NamespaceMeter(self._rerank)
        self.slow_lanes = SlowLanes(self._concurrency)
        self.undisturbed: Actor | None = None
        self._last_level = Level.critical

    # What actors ask for

    def wake(self, actor: Actor, rank: Rank) -> None:
        """Queues an evaluation, and throws away what the actor had decided."""
        if actor.retired:
            return
        if actor not in self.evaluations and actor not in self.requests:
            actor.ready_since = self._clock.now
        self.withdraw(actor)
        self._enqueue(self.evaluations, actor, rank)

    def resume(self, actor: Actor) -> None:
        """Queues the rest of an evaluation that has given way. Its wait goes on from where it began."""
        since = actor.ready_since
        actor.wake()
        actor.ready_since = since

    def wait_for_loading(self, actor: Actor) -> None:
        """Keeps the actor's place in the order until it is woken."""
        if actor not in self.evaluations:
            self._enqueue(self.loading, actor, actor.evaluation_rank)

    def retire(self, actor: Actor) -> None:
        """Gives the actor no more slices."""
        actor.retired = True
        self.withdraw(actor)
        self.evaluations.discard(actor)

    def propose(self, actor: Actor, requests: list[PendingRequest]) -> None:
        """Queues the requests that an evaluation has decided on, unless the actor has been woken since."""
        if requests and actor not in self.evaluations:
            actor.requests = deque(requests)
            self._enqueue(self.requests, actor, requests[0].rank)

    def begin_save(self, actor: Actor, rank: Rank, on_response: Callable[[Response], None]) -> int:
        """Gives a save its id. Requests of worse rank wait for it, or they would overtake the one that it is for."""
        rank = self._place_of(rank)
        request = self._new_request(actor, rank, on_response)
        request.is_save = True
        self.sequencer.begin(request, in_order=True)
        return request.id

    def bypass(self, write: Write, rank: Rank, on_response: Callable[[Response], None]) -> None:
        """Sends a write at once, without a slot. Its object must have no write in flight."""
        request = self._new_request(None, rank, on_response)
        request.write = write
        self.sequencer.begin(request, in_order=False)
        self._emit(replace(write, id=request.id))

    def cancel(self, call_id: int) -> None:
        """Gives up on a call in flight."""
        request = self.sequencer.in_flight.get(call_id)
        if request is not None:
            self.sequencer.end(request)
            self._emit(CancelCall(call_id))

    def new_id(self) -> int:
        self.last_id += 1
        return self.last_id

    # What arrives

    def receive_response(self, response: Response) -> None:
        """Keeps a response for its turn, or takes it at once if it is outside the order."""
        request = self.sequencer.in_flight.get(response.id)
        if request is not None:
            request.response = response
            if request.lane is None or isinstance(request.lane, RemoteLane) or not self._orders_responses:
                self._take_response(request, response)

    def receive_event(self, event: ObjectUpdated | ObjectDeleted) -> None:
        """Applies a watch event to the cache, after the response of any write to that object."""
        request = self.sequencer.writing(ref_of(event.object))
        if request is not None and request.lane is not None and (request.events or not self._is_cached(event)):
            request.events.append(event)
        else:
            self._apply(event)

    def receive_listing(self, listing: ListCompleted) -> None:
        """Ends a listing, once all of its objects are in the cache. Some may be waiting for a write's response."""
        for request in self.sequencer.in_flight.values():
            # The write may name the object by another API version, or by another name of its cluster.
            waiting = (
                ref_of(each.object) for each in request.events if isinstance(each, ObjectUpdated | ObjectDeleted)
            )
            if any(self._store.is_listing_about(listing, ref) for ref in waiting):
                request.events.append(listing)
                return
        if listing.kind in self._store.kinds:
            for missing in self._store.missing_from(listing):
                self.receive_event(ObjectDeleted(missing))
            self._store.mark_listed(listing, self._clock.now)

    def receive_watch_health(self, event: WatchSynced | WatchFailed) -> None:
        """Notes how a watch is doing, and does so again after an earlier listing that still waits."""
        if event.kind not in self._store.kinds:
            return
        if isinstance(event, WatchFailed):
            self._store.mark_lost(event.kind, event.watch, event.reason)
        else:
            self._store.mark_current(event.kind, event.watch, self._clock.now)
        for request in self.sequencer.in_flight.values():
            if any(isinstance(each, ListCompleted) and each.kind == event.kind for each in request.events):
                request.events.append(event)

    def time_passed(self, seconds: float) -> None:
        """Meters idle time, and frees the slots of requests that have gone unanswered too long."""
        self.meter.idle_for(0.0 if self.evaluations else seconds)
        self._requeue(self.slow_lanes.take_due(self._clock.now))
        for request in self.sequencer.take_late(self._clock.now):
            if request.write is not None and not cluster_identity(request.write.target.cluster):
                self.slow_lanes.open(request.write.target, request.id, request.rank.level)
            self._release_events(request)
            if request.is_save and request.actor is not None:
                request.actor.wake()  # to say so in its status

    def next_deadline(self) -> float | None:
        """Gives the time at which a write next gives up its slot."""
        return min(filter(None, (self.sequencer.next_deadline(), self.slow_lanes.next_due())), default=None)

    def overdue(self) -> list[Actor]:
        """Gives the actors that have waited too long for a slice."""
        since = self._clock.now - OVERDUE_AFTER
        return [
            actor
            for heap in (self.evaluations, self.requests)
            for actor, _ in heap.items()
            if actor.ready_since < since
        ]

    # The cycle

    def evaluate(self, actor: Actor) -> None:
        """Gives one evaluation to the actor that `dispatch` has named."""
        self.evaluations.discard(actor)
        actor.evaluate()
        if actor not in self.loading:
            self.evaluations_done += 1

    def dispatch(self) -> tuple[bool, Actor | None]:
        """Starts requests and takes responses. Gives whether it did either, and the actor to evaluate next, if any."""
        progressed = False
        if self.sequencer.remote:
            self._requeue(self.sequencer.take_unblocked(self._concurrency))
        while True:
            evaluation, loading = self.evaluations.first(), self.loading.first()
            if loading is not None and (evaluation is None or loading[1] < evaluation[1]):
                evaluation = loading  # it stands where its evaluation would
            pending = self.requests.first()
            # A transition of raised priority still waits for the evaluations that could overrule its Goal.
            if pending is not None and (
                evaluation is None or max(pending[1], self._place_of(pending[0].rank)) < evaluation[1]
            ):
                if self._waits_for_save(pending[1]):
                    pass  # evaluations go on meanwhile, so that their saves share a request
                elif self._try_start(*pending):
                    progressed = True
                    continue
                else:
                    evaluation = None
            if evaluation is not None and self._may_evaluate(evaluation[1].level):
                return progressed, None if evaluation is loading else evaluation[0]
            request = self.sequencer.next_in_order()
            if request is None or request.response is None:
                return progressed, None
            self._take_response(request, request.response)
            progressed = True

    def _waits_for_save(self, rank: Rank) -> bool:
        save = self.sequencer.saves.first()
        return save is not None and save[1] < rank

    def _level_may_start(self, level: Level) -> bool:
        if level is Level.critical:
            return True
        if self.sequencer.critical.in_flight:
            return False
        return level is not Level.background or not self.sequencer.ordinary.has_level_up_to(Level.low)

    def _may_evaluate(self, level: Level) -> bool:
        lane = self.sequencer.lane_for(level)
        oldest = lane.oldest()
        overdue = oldest is not None and self.evaluations_done - oldest.evaluations_before >= RUN_AHEAD
        return self._level_may_start(level) and not (overdue and lane.has_level_up_to(level))

    def _try_start(self, actor: Actor, rank: Rank) -> bool:
        """Starts the actor's next request, or sets the actor aside until that request's object is free."""
        assert actor.requests
        pending = actor.requests[0]
        write = pending.effect if isinstance(pending.effect, Write) else None
        slow = write.target if write is not None and self.slow_lanes.is_slow(write.target) else None
        if slow is not None and self.slow_lanes.makes_wait(slow, actor, rank, self._clock.now):
            self.requests.discard(actor)
            return True
        if not self._level_may_start(rank.level):
            return False
        if write is not None:
            if earlier := self.sequencer.writing(write.target):
                self.requests.discard(actor)
                earlier.waiting.append(actor)
                if rank.level is Level.critical:
                    self.sequencer.hurry(earlier)
                return True
            remote = self.sequencer.remote_lane(write.target, rank.level)
            if remote is not None and self.sequencer.free_slots(remote, self._concurrency) <= 0:
                self.requests.discard(actor)
                remote.waiting.put(actor, rank)
                return True
            if remote is None and slow is None and self.sequencer.lane_for(rank.level).writes >= self._concurrency:
                return False
            actor.writes_in_flight += 1
        actor.requests.popleft()
        actor.ready_since = self._clock.now
        if not actor.requests:
            self.withdraw(actor)
        self._count_preemption(rank.level)
        request = self._new_request(actor, rank, pending.on_response)
        request.write = write
        self.sequencer.begin(request, in_order=write is not None and slow is None)
        if slow is not None:
            self.slow_lanes.started(slow, request.id, rank.level, self._clock.now)
        pending.on_start(request.id)
        self._emit(replace(pending.effect, id=request.id))
        return True

    def _take_response(self, request: InFlightRequest, response: Response) -> None:
        in_order = request.lane is not None
        self.sequencer.end(request)
        actor = request.actor
        if actor is not None and request.write is not None:
            actor.writes_in_flight -= 1
            # Deciding again after each of a thousand writes would take quadratic time, so it waits for the last.
            if in_order and (actor.requests or actor.writes_in_flight):
                self.undisturbed = actor
        if request.write is not None and response.ok:
            if request.write.target.cluster and value_at(response.body, ("metadata",)) is not None:
                response = replace(response, body=in_cluster(response.body, request.write.target.cluster))
            self._cache_result(request.write, response, in_order)
        request.on_response(response)
        if actor is not None and self.undisturbed is not actor:
            actor.wake()
        self.undisturbed = None
        self._release_events(request)
        self._requeue(request.waiting)
        if request.write is not None and self.slow_lanes.is_slow(request.write.target):
            self._requeue(self.slow_lanes.answered(request.write.target, request.id, self._clock.now))

    def _requeue(self, actors: list[Actor]) -> None:
        """Puts back the actors that were set aside, unless they have been woken since."""
        for actor in actors:
            if actor.requests:
                self._enqueue(self.requests, actor, actor.requests[0].rank)

    def _place_of(self, rank: Rank) -> Rank:
        return rank.behind_all_others() if rank.namespace in self.meter.throttled else rank

    def _enqueue(self, heap: Heap[Actor, Rank], actor: Actor, rank: Rank) -> None:
        actor.queued_rank = rank
        heap.put(actor, self._place_of(rank))

    def _rerank(self, namespace: str) -> None:
        for heap in (self.evaluations, self.requests, self.loading):
            for actor, _ in list(heap.items()):
                if actor.queued_rank is not None and actor.queued_rank.namespace == namespace:
                    self._enqueue(heap, actor, actor.queued_rank)

    def _cache_result(self, write: Write, response: Response, in_order: bool) -> None:
        """Puts what a write did into the cache, so that the next decision need not wait for the watch."""
        cache = self._store.kinds.get(write.target.type)
        if write.verb in ("delete", "evict"):
            self._store.mark_deleted(write.target, write.deleted_uid)
        # Outside the order, the watch may already have told of this write and of a deletion after it.
        elif cache is not None and (
            in_order or write.target in cache.objects or version_of(response.body) > cache.watched_to
        ):
            if write.subresource != "scale":
                self._store.put(response.body)
            elif (before := self._store.stored(write.target)) is not None:
                self._store.put(scaled(before, cache.replicas_path or REPLICAS, response.body), is_provisional=True)

    def _is_cached(self, event: ObjectUpdated | ObjectDeleted) -> bool:
        """Gives whether an event only repeats a version, as those of a new watch's listing do."""
        known = self._store.stored(ref_of(event.object))
        return isinstance(event, ObjectUpdated) and known is not None and version_of(known) >= version_of(event.object)

    def _release_events(self, request: InFlightRequest) -> None:
        events, request.events = request.events, []
        for event in events:
            if isinstance(event, ListCompleted):
                self.receive_listing(event)
            elif isinstance(event, WatchSynced | WatchFailed):
                self.receive_watch_health(event)
            else:
                self._apply(event)

    def _apply(self, event: ObjectUpdated | ObjectDeleted) -> None:
        if isinstance(event, ObjectUpdated):
            self._store.put(event.object, event.managers)
        else:
            self._store.remove(event.object)

    def withdraw(self, actor: Actor) -> None:
        """Throws away the actor's requests that have not started."""
        actor.requests = None
        self.requests.discard(actor)
        self.loading.discard(actor)

    def _count_preemption(self, level: Level) -> None:
        if level < self._last_level and (self.requests or self.evaluations or self.sequencer.ordinary.in_flight):
            self.preemptions += 1
        self._last_level = level

    def _new_request(self, actor: Actor | None, rank: Rank, on_response: Callable[[Response], None]) -> InFlightRequest:
        return InFlightRequest(
            id=self.new_id(),
            actor=actor,
            rank=rank,
            on_response=on_response,
            started_at=self._clock.now,
            evaluations_before=self.evaluations_done,
        )
