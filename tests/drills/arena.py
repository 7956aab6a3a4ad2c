"""The simulated World as the state machine uses it: with a record for the checker, and checks as each write starts."""

from collections import deque
from dataclasses import replace
from datetime import datetime
from functools import wraps

from goalkeeper.core.model import inputs
from goalkeeper.core.model.effects import HttpCall, Write
from goalkeeper.core.model.settings import Settings
from goalkeeper.core.model.timeline import TimelineEntry
from goalkeeper.objects.identity import GOAL, JOB, OWN_CLUSTER_ID, TASK, Kind, ref_of, uid_of
from goalkeeper.simulation.world import Reply, World
from tests.drills.checker import Violation
from tests.drills.evidence import Change, call
from tests.drills.scene import NAMESPACE
from tests.support.torn_saves import TornSaves

CONFIG_MAP = Kind("v1", "ConfigMap")
TASK_LEASE = 6.0
LINGERING = 5.0  # how much later the server carries out a write that its sender has given up on
LINGERS = Reply(status=504, message="it may yet be stored")


class Broken(AssertionError):
    def __init__(self, *violations):
        super().__init__("\n".join(map(str, violations)))
        self.violations = violations


def require(condition, invariant, detail):
    if not condition:
        raise Broken(Violation(invariant, detail))


def _lane_of(write):
    return write.target.type, write.target.namespace


def _cluster_of(write):
    """The same for all names of one cluster."""
    return write.target.cluster.partition("@")[2] or OWN_CLUSTER_ID


def _narrated(method):
    @wraps(method)
    def narrate(self, *given, **named):
        self.say(method.__name__, *given, *named.items())
        return method(self, *given, **named)

    return narrate


class Observer:
    """Follows an Arena, and raises Broken at what must not happen."""

    def given(self, event):
        """The engine is about to get this input."""

    def deleted(self, ref):
        """The engine is about to learn that an object is gone, or that another has taken its name."""

    def starting(self, request):
        """The engine starts a write or a call."""

    def stored(self, write, before, after):
        """The server has carried out a write."""

    def answered(self, request):
        """The engine is about to get the answer."""

    def recorded(self, entry):
        """The engine has added to its timeline."""

    def stopped_leading(self):
        """The process has died or lost the Lease."""


class Arena(TornSaves, World):
    delete, cut_off, invalidate, reconnect, rebuild, break_watch = map(
        _narrated, (World.delete, World.cut_off, World.invalidate, World.reconnect, World.rebuild, World.break_watch)
    )

    def __init__(self, *, concurrency=16, is_judged=True):
        super().__init__(Settings(concurrency=concurrency, workers=2, batch_size=2, task_lease=TASK_LEASE))
        self.is_judged = is_judged
        self.story = []  # all that happened, to print if it ends badly
        self.told = {}  # the objects as this process was last told of them
        self.listed = set()  # the kinds that this process has ever listed
        self.offsets = {0.0}  # all that the wall clock has had
        self.observers = []  # each has the methods of `Observer`
        self.max_steps = 5_000
        self.changes = []
        self.weather = deque()  # the fates of the next writes
        self.climate = None  # and of all others
        self.save_weather = deque()
        self.leads = True
        self.revoked_verb = None
        self._slow_since = {}  # by kind and namespace: when a write last went unanswered for a second
        self._in_slow_lane = set()  # the ids of the writes that began then
        self.on_write = self._starting
        self.on_call = self._calling
        self.on_save = lambda save: self.save_weather.popleft() if self.save_weather else None

    @property
    def wall(self):
        return self.now + self.wall_offset

    def say(self, *words):
        self.story.append((self.now, words))

    def data(self, name, cluster=""):
        return self.get(CONFIG_MAP.ref(NAMESPACE, name), cluster).get("data", {})

    def goal_status(self, name):
        return self.status(GOAL.ref(NAMESPACE, name))

    @_narrated
    def set_clock(self, offset):
        self.wall_offset = offset
        self.offsets.add(offset)

    @_narrated
    def set(self, name, **data):
        self.patch(CONFIG_MAP.ref(NAMESPACE, name), {"data": data})
        self.note(CONFIG_MAP.ref(NAMESPACE, name))

    @_narrated
    def add(self, *objects):
        self.apply(*objects)
        for each in objects:
            self.note(ref_of(each))

    @_narrated
    def edit(self, name, **spec):
        self.patch(GOAL.ref(NAMESPACE, name), {"spec": spec})

    def note(self, ref):
        """Records a write that was not the operator's."""
        self.changes.append(Change(self.now, "patch", f"{ref.kind.lower()}s", ref.namespace, ref.name, self.get(ref)))

    def objects(self):
        return [each for kind in (GOAL, TASK, CONFIG_MAP, JOB) for each in self.cluster.objects(kind)]

    def run(self, steps):
        for _ in range(steps):
            if not self.step():
                return

    @_narrated
    def crash(self, *, writes="vanish", **how):
        self._orphan_writes(writes)
        self.restart(**how)
        self._slow_since, self._in_slow_lane, self.told, self.listed = {}, set(), {}, set()
        self.leads = True
        self._notify("stopped_leading")

    def finish(self, request, reply=None):
        write = request.effect
        if isinstance(write, Write) and self.in_flight.get(write.id) is request:
            self._note_slow_writes()
            lane = _lane_of(write)
            is_in_time = self.now < request.began + 1 and write.id in self._in_slow_lane
            if is_in_time and request.began >= self._slow_since.get(lane, 0.0):
                self._slow_since.pop(lane, None)
        was_in_flight = self.in_flight.get(write.id) is request
        super().finish(request, reply)
        if was_in_flight and isinstance(write, Write | HttpCall):
            self.say("  answer", write.id, request.answer.status, *["lost"] * request.reply.lost)
            self._notify("answered", request)

    def _notify(self, what, *given):
        for observer in self.observers if self.is_judged else ():
            getattr(observer, what)(*given)

    def _handle(self, event):
        match event:
            case inputs.ObjectUpdated():
                ref = ref_of(event.object)
                if uid_of(self.told.get(ref, event.object)) != uid_of(event.object):
                    self._forget(ref)
                self.told[ref] = event.object
            case inputs.ObjectDeleted():
                self._forget(ref_of(event.object))
            case inputs.ListCompleted():
                self.listed.add(event.kind)
                gone = [
                    ref for ref, obj in self.told.items() if ref.type == event.kind and uid_of(obj) not in event.uids
                ]
                for ref in gone:
                    self._forget(ref)
        self._notify("given", event)
        super()._handle(event)

    def _forget(self, ref):
        self.told.pop(ref, None)
        self._notify("deleted", ref)

    def _perform(self, effect):
        if isinstance(effect, TimelineEntry):
            self.say("  timeline", effect.goal.name, effect.item, effect.type, effect.request, effect.message)
            self._notify("recorded", effect)
        super()._perform(effect)

    def _end_job(self, job, end):
        super()._end_job(job, end)
        self.note(ref_of(job))

    def _note_slow_writes(self):
        for each in self.in_flight.values():
            if isinstance(each.effect, Write) and self.now >= (late_at := each.began + 1):
                lane = _lane_of(each.effect)
                self._slow_since[lane] = max(late_at, self._slow_since.get(lane, 0.0))

    def _orphan_writes(self, fate):
        for request in self.in_flight.values():
            if fate == "land":
                self._carry_out(request)
            elif fate == "linger" and isinstance(request.effect, Write) and request.answer is None:
                self._land_later(request.effect)

    def _land_later(self, write):
        self._at(self.now + LINGERING, 0, lambda: self._write(write, exists=self.get(write.target) is not None))

    @_narrated
    def depose(self, *, writes):
        """As the runtime does when it loses the Lease: what is unanswered or unsaved is dropped."""
        self.run(1)
        self._orphan_writes(writes)
        self.in_flight.clear()
        self.tear(lambda key, values: 0)
        self.send(inputs.StoppedLeading())
        self.leads = False
        self._notify("stopped_leading")

    @_narrated
    def promote(self):
        """As the runtime does, it first makes sure that its watches are not behind."""
        for kind in list(self.watched):
            self._confirm(kind)
        self.lead()
        self.leads = True

    def _write(self, write, *, exists):
        before = self.get(write.target)
        answer = super()._write(write, exists=exists)
        is_stored = answer.status < 300 and write.verb != "delete"
        if answer.status < 300:
            self._notify("stored", write, before, self.get(write.target))
        self.changes.append(
            Change(
                at=self.now + max(self.offsets),  # no claim is taken early by a clock that has been ahead
                verb=write.verb,
                resource=write.resource + ("/status" if write.verb == "status" else ""),
                namespace=write.target.namespace,
                name=write.target.name,
                stored=answer.body if is_stored else None,
                by_operator=True,
                account=write.account.username if write.account else "",
                manager=write.manager,
                based_on=write.body.get("metadata", {}).get("resourceVersion", ""),
                deleted=before if write.verb == "delete" and answer.status < 300 else None,
            )
        )
        return answer

    def _starting(self, write):
        fate = self._fate_of(write, write.verb, write.target, write.body)
        if self.is_judged:
            self._check_slots(write)
            if write.origin.owner.type == TASK and write.origin.transition:
                self._check_claim(write)
        if fate is LINGERS:
            self._land_later(write)
        return fate

    def _calling(self, request):
        fate = self._fate_of(request, request.url, request.body)
        if fate is None or fate.status is None:
            self.changes.append(call(self.now, {each.name: each.value for each in request.headers}, request.body))
        return replace(fate or Reply(), body=request.body)

    def _fate_of(self, request, *words):
        fate = self.weather.popleft() if self.weather else self.climate
        self.say("  request", request.id, request.origin.owner.name, request.origin.transition, *words, fate or "")
        require(self.leads, "leadership", f"a standby sent {request.origin}")
        self._notify("starting", request)
        return fate

    def _check_slots(self, write):
        flying = [each for each in self.in_flight.values() if isinstance(each.effect, Write)]
        flying = [each for each in flying if _cluster_of(each.effect) == _cluster_of(write)]
        require(all(each.effect.target != write.target for each in flying), "order", f"two writes to {write.target}")
        if write.origin.action == "renew":
            return
        self._note_slow_writes()
        if _lane_of(write) in self._slow_since:
            self._in_slow_lane.add(write.id)
        levels = [
            each.effect.origin.level
            for each in flying
            if self.now < each.began + 1
            and each.effect.origin.action != "renew"
            and each.effect.id not in self._in_slow_lane
        ]
        level = write.origin.level
        if level != "critical":
            require("critical" not in levels, "order", f"{write.origin} started while a critical write was in flight")
        if level == "background":
            require(set(levels) <= {level}, "order", f"{write.origin} started beside {levels}")
        in_lane = sum((each == "critical") == (level == "critical") for each in levels)
        has_slot = in_lane < self.settings.concurrency or write.id in self._in_slow_lane
        require(has_slot, "order", f"{write.origin} started without a slot")

    def _check_claim(self, write):
        claim = self.status(write.origin.owner).get("claim")
        is_valid = claim and self.now + min(self.offsets) < datetime.fromisoformat(claim["expiresAt"]).timestamp()
        require(is_valid and claim["worker"].startswith("goalkeeper"), "claims", f"{write.origin} ran under {claim}")
