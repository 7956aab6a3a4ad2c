"""Signals that can be lost from sight: a Probe, a schedule, and a cluster that stops answering.

A small model follows what the process has been told. A Goal may become active only when that has been `bad` for all of
`for`, and be released only when it has been `good` for all of `releaseAfter`.
"""

from goalkeeper.core.model import inputs
from goalkeeper.objects.identity import API_VERSION, PROBE, REMOTE_CLUSTER, uid_of
from tests.drills import scene
from tests.drills.arena import require
from tests.drills.casts.base import LEVELS, Cast
from tests.drills.scene import ACCOUNT, NAMESPACE, UNCLAIMED
from tests.support.manifests import config_map, goal, probe, query, set_data

_PROBE = PROBE.ref(NAMESPACE, "health")
_EAST = REMOTE_CLUSTER.ref(NAMESPACE, "east")


class _Signal(Cast):
    def add_goal(self, random, observe, **spec):
        self._for, self._release_after = random.choice((0, 1, 3)), random.choice((0, 1, 3))
        self._start_anew()
        watcher = goal(
            "watcher",
            NAMESPACE,
            serviceAccountName=ACCOUNT,
            priority=random.choice(LEVELS),
            observe={"target": query("target"), **observe},
            for_=f"{self._for}s",
            releaseAfter=f"{self._release_after}s",
            retry={"maxBackoff": "2s"},
            limits={"maxRuns": 100},
            transitions=[set_data("target", {"owner": "watcher"}, revert=True)],
            **spec,
        )
        self.arena.add(config_map("target", NAMESPACE, {"owner": UNCLAIMED}), watcher)

    def sight(self):
        """Gives `bad`, `good` or None, by what the process has been told."""
        raise NotImplementedError

    def _look(self):
        """A break that takes no time cannot be seen, if the Goal that it woke has not had its turn by then."""
        if (seen := self.sight()) == self._seen:
            return
        now, engine = self.arena.now, self.arena.engine
        evaluations = engine.progress.evaluations
        is_queued = any(actor.rank.name == "watcher" for actor, _ in engine._scheduler.evaluations.items())
        if now != self._changed_at or (evaluations != self._evaluations and not is_queued):
            self._changed_at, self._evaluations, self._before = now, evaluations, (self._seen, self._since)
        self._seen, self._since = self._before if seen == self._before[0] else (seen, self.arena.now)

    def _start_anew(self):
        self._seen, self._since, self._changed_at = None, self.arena.now, None
        self._started_at = self.arena.now

    def stopped_leading(self):
        self._start_anew()

    def given(self, event):
        self._look()

    def recorded(self, entry):
        if entry.type in ("Activated", "Released") and not self.people.told_action_on("watcher"):
            wanted, delay = ("bad", self._for) if entry.type == "Activated" else ("good", self._release_after)
            lasted = self.arena.now - self._since
            is_due = self._seen == wanted and lasted >= delay - 1e-3
            require(
                is_due, "sight", f"{entry.type} when the signal had been {self._seen} for {lasted:.1f} s of {delay}"
            )

    def check_statuses(self):
        status, owner = self.arena.goal_status("watcher"), self.arena.data("target")["owner"]
        if status.get("phase") in ("Met", "Inactive"):
            require((owner == "watcher") == (status["phase"] == "Met"), "status", f"the owner is {owner}: {status}")
            is_steered = self.people.told_action_on("watcher")
            require(is_steered or self._seen or self.arena.now < self._since + 11, "status", f"it is blind: {status}")

    def check_outcome(self):
        status = self.arena.goal_status("watcher")
        phase = "Met" if self.people.wants("watcher", self._seen == "bad") else "Inactive"
        require(status["phase"] == phase, "settled", f"it should be {phase}: {status}")


class ProbeSignal(_Signal):
    """The Probe's stored status says Unhealthy throughout, and must never count."""

    kinds = (*Cast.kinds, PROBE)
    schedule = None

    def begin(self, random):
        self.arena.trusts_probes = False
        self._phase, self._result = "Healthy", None
        self._add_probe()
        observe = {"health": query("health", kind="Probe", apiVersion=API_VERSION)}
        when = random.choice(('health.status.phase == "Unhealthy"', 'health.status.phase != "Healthy"'))
        self.add_goal(random, observe, when=when, **({"schedule": self.schedule} if self.schedule else {}))

    def _add_probe(self):
        self.arena.add(
            probe("health", NAMESPACE, tcp={"host": "db.drill.svc", "port": 1}) | {"status": {"phase": "Unhealthy"}}
        )

    def change(self, random):
        if random.random() < 0.1:
            self.arena.delete(_PROBE)
            self._add_probe()
        else:
            self._report(random.choice(("Healthy", "Healthy", "Unhealthy", "Unhealthy", "Unhealthy", "Unknown", None)))

    def _report(self, phase):
        self._phase = phase if phase in ("Healthy", "Unhealthy") else self._phase
        self.arena.say("the Probe finds", phase)
        self.arena.send(inputs.ProbeResult(_PROBE, uid_of(self.arena.get(_PROBE)), phase and {"phase": phase}))

    def given(self, event):
        if isinstance(event, inputs.ProbeResult):
            self._result = event
        super().given(event)

    def stopped_leading(self):
        super().stopped_leading()
        self._result = None
        self._report(None)  # as the runtime does when it stops its checks

    def sight(self):
        told, result = self.arena.told.get(_PROBE), self._result
        if told and result and result.status and result.uid == uid_of(told):
            return {"Healthy": "good", "Unhealthy": "bad"}.get(result.status["phase"])
        return None

    def heal(self):
        self._report(self._phase)

    def calm_down(self):
        self._report("Healthy")


class Window(ProbeSignal):
    """The first 20 s of each minute."""

    schedule = {"cron": "* * * * *", "duration": "20s"}  # noqa: RUF012

    def begin(self, random):
        super().begin(random)
        self._phase, self._set_at, self._offset = "Unhealthy", 0.0, 0.0

    def change(self, random):
        if random.random() < 0.5:
            self.arena.say("until near a window's edge")
            self.arena.advance((random.choice((18, 19.5, 58, 59.5)) - self.arena.wall) % 60)
        else:
            self._report(random.choice(("Healthy", "Unhealthy", "Unhealthy", "Unhealthy", "Unknown")))

    def recorded(self, entry):
        """The schedule has a second in which to follow a clock that is set."""
        if entry.type not in ("Activated", "Released") or self.people.told_action_on("watcher"):
            return
        is_open, is_settled = self.arena.wall % 60 < 20 - 1e-3, self.arena.now > self._set_at + 1
        if entry.type == "Activated":
            require(self._seen == "bad", "sight", f"Activated when the signal was {self._seen}")
            is_open = (self.arena.wall + 1e-3) % 60 < 20 + 2e-3  # either edge, give or take rounding
            require(is_open or not is_settled, "sight", f"Activated at second {self.arena.wall % 60} of a minute")
        elif is_open and is_settled:
            opened_at = max(self.arena.now - self.arena.wall % 60, self._set_at)  # setting the clock may have opened it
            if self._seen != "good" or self._since > opened_at + 1e-3:
                super().recorded(entry)
            else:  # the closed window counts too, but only while this process has led
                led = self.arena.now - self._started_at
                require(led >= self._release_after - 1e-3, "sight", f"Released {led:.1f} s after a start")

    def given(self, event):
        if isinstance(event, inputs.Tick) and event.wall_offset != self._offset:
            self._offset, self._set_at = event.wall_offset, self.arena.now
        super().given(event)

    def check_outcome(self):
        for second, is_open in ((10, True), (40, False)):
            self.arena.advance((second - self.arena.wall) % 60)
            status = self.arena.goal_status("watcher")
            phase = "Met" if self.people.wants("watcher", is_open and self._seen == "bad") else "Inactive"
            require(status["phase"] == phase, "settled", f"it should be {phase} at second {second}: {status}")


class Outage(_Signal):
    """Fails over when a cluster is Unreachable: not when it is Invalid, nor while it may yet answer."""

    kinds = (*Cast.kinds, REMOTE_CLUSTER)

    def begin(self, random):
        self.arena.add(scene.remote_cluster("east"))
        self.arena.apply(config_map("db", NAMESPACE, {"role": "primary"}), cluster="east")
        self.add_goal(random, {"east": query("db", cluster="east", whenUnreachable="Absent")}, when="east == {}")

    def change(self, random):
        arena = self.arena
        random.choice((arena.cut_off, arena.cut_off, arena.reconnect, arena.reconnect, arena.invalidate))("east")
        if random.random() < 0.4:
            arena.advance(random.choice((1.0, 2.5, 5.5)))

    def sight(self):
        phase = self.arena.told.get(_EAST, {}).get("status", {}).get("phase")
        return {"Reachable": "good", "Unreachable": "bad"}.get(phase)

    def check_outcome(self):
        if self._seen:
            super().check_outcome()

    def calm_down(self):
        self.arena.reconnect("east")
