"""Goals of random shape that contend for two fields of two objects, and a small model of who must win."""

from typing import NamedTuple

from goalkeeper.objects.identity import GOAL, REMOTE_CLUSTER
from tests.drills import scene
from tests.drills.arena import CONFIG_MAP, require
from tests.drills.casts.base import LEVELS, Cast
from tests.drills.checker import SAVED_VALUES
from tests.drills.scene import ACCOUNT, NAMESPACE
from tests.support.manifests import config_map, goal, query, set_data, transition

NAMES = ("ann", "bob", "cyd")
TARGETS = ("left", "right")
ORIGINAL = {"a": "original"}  # `b` begins absent
VALUES = ("x", "y")
INVALID = "this is not CEL"


def _query(name, cluster):
    return query(name, cluster=cluster) if cluster else query(name)


class Shape(NamedTuple):
    priority: str
    wants: tuple  # of (target, key, value), one transition each; none is a freeze of `left`
    for_: str
    release_after: str
    pauses: bool
    clusters: dict  # by target: the name by which it reaches that cluster

    def manifest(self, name):
        steps = [
            set_data(target, {key: value}, name=f"set-{target}-{key}", revert=True) for target, key, value in self.wants
        ] or [transition("freeze", hold={"target": "left"})]
        if self.pauses and self.wants:
            steps.insert(1, transition("pause", wait={"duration": "500ms"}))
        return goal(
            name,
            NAMESPACE,
            serviceAccountName=ACCOUNT,
            priority=self.priority,
            observe={each: _query(each, self.clusters.get(each)) for each in ("signals", *TARGETS)},
            when=f'signals.data.{name} == "on"',
            for_=self.for_,
            releaseAfter=self.release_after,
            retry={"backoff": "1s", "maxBackoff": "2s"},
            limits={"maxRuns": 100},
            transitions=steps,
        )

    def blocks(self, other):
        if not self.wants:
            return any(target == "left" for target, _, _ in other.wants)
        return any(mine[:2] == theirs[:2] and mine != theirs for mine in self.wants for theirs in other.wants)


_WANTS = [(target, key, value) for target, key in (("left", "a"), ("left", "b"), ("right", "a")) for value in VALUES]
_PAIRS = [(one, other) for one in _WANTS for other in _WANTS if one[:2] < other[:2]]
_CHOICES = [*((each,) for each in _WANTS * 2), *_PAIRS, (), ()]


def _is_stopped(spec):
    return spec.get("suspend") or spec.get("ensure") == INVALID


class Melee(Cast):
    homes = dict.fromkeys(TARGETS, "")  # the cluster of each

    def begin(self, random):
        self.shapes = {}
        self._outside_values = {(target, key): {ORIGINAL.get(key)} for target in TARGETS for key in "ab"}
        self.arena.add(config_map("signals", NAMESPACE, dict.fromkeys(NAMES, "on")))
        for target in TARGETS:
            self._create(target)
        for name in NAMES:
            self._reshape(name, random)

    def shape(self, random):
        delays = ("0s", "0s", "1s")
        return Shape(*map(random.choice, (LEVELS, _CHOICES, delays, delays, (False, True))), clusters={})

    def _reshape(self, name, random):
        self.shapes[name] = self.shape(random)
        self.arena.say("shape", name, self.shapes[name])
        self.arena.apply(self.shapes[name].manifest(name))

    def _create(self, target):
        self.arena.apply(config_map(target, NAMESPACE, ORIGINAL), cluster=self.homes[target])

    def _data(self, target):
        return self.arena.data(target, self.homes[target])

    def edit(self, random):
        self._reshape(random.choice(NAMES), random)

    def change(self, random):
        arena, name, target, choice = self.arena, random.choice(NAMES), random.choice(TARGETS), random.randrange(60)
        ref = CONFIG_MAP.ref(NAMESPACE, target)
        if choice < 45:
            arena.set("signals", **{name: "on" if arena.data("signals")[name] == "off" else "off"})
        elif choice < 48:
            arena.edit(name, ensure=INVALID)
        elif choice < 50:
            arena.say("replace", target)
            arena.delete(ref, cluster=self.homes[target])
            self._create(target)
        else:
            key = random.choice("ab")
            arena.say("meddle", target, key)
            self._outside_values[target, key].add("theirs")
            arena.patch(ref, {"data": {key: "theirs"}}, cluster=self.homes[target])

    def heal(self):
        for name in NAMES:
            if self.arena.get(GOAL.ref(NAMESPACE, name))["spec"].get("ensure") == INVALID:
                self.arena.edit(name, ensure=None)

    def can_see(self, name):
        """One that may not read its targets cannot activate, and so claims no hold."""
        return self.arena.revoked_verb != "get"

    def starting(self, write):
        """By all that the engine has been told, the best Goal is active, and this is not what it wants."""
        if write.target.name not in TARGETS:
            return
        told = self.arena.engine.get
        specs = {name: told(GOAL.ref(NAMESPACE, name))["spec"] for name in NAMES}
        best = min(NAMES, key=lambda name: (LEVELS.index(specs[name]["priority"]), name))
        # The cache keeps only the signals that valid Goals read.
        spec, signal = specs[best], (told(CONFIG_MAP.ref(NAMESPACE, "signals")) or {}).get("data", {}).get(best)
        require(not _is_stopped(specs[write.origin.owner.name]), "holds", f"{write.origin} is suspended or invalid")
        action = self.people.told_action_on(best)
        is_active = action == "activate" or (not action and signal == "on" and spec["for"] == "0s")
        if not is_active or _is_stopped(spec) or not self.can_see(best):
            return
        for step in spec["transitions"]:
            if step.get("hold"):
                require(write.target.name != "left", "holds", f"{write.origin} wrote through {best}'s freeze")
            elif step.get("patch", {}).get("target") == write.target.name:
                for key, value in step["patch"]["body"]["data"].items():
                    written = (write.body.get("data") or {}).get(key, value)
                    require(written == value, "holds", f"{write.origin} set {key} to {written}, which {best} holds")

    def check_statuses(self):
        phases = {name: self.arena.goal_status(name).get("phase") for name in NAMES}
        for name, phase in phases.items():
            wrong = "Inactive" if self.people.wants(name, self.arena.data("signals")[name] == "on") else "Met"
            require(phase != wrong, "status", f"{name} is {phase} at {self.arena.data('signals')}")
        for name in (name for name in NAMES if phases[name] == "Met"):
            for target, key, value in self.shapes[name].wants:
                require(self._data(target).get(key) == value, "status", f"{name} is Met, but not in {target}.{key}")
        if set(phases.values()) == {"Inactive"}:
            self._check_values("status")

    def check_outcome(self):
        """At rest, holds go by rank, all or nothing, and what is held is in place."""
        arena, holders = self.arena, []
        for name in sorted(NAMES, key=lambda name: (LEVELS.index(self.shapes[name].priority), name)):
            shape, status = self.shapes[name], arena.goal_status(name)
            if not self.people.wants(name, arena.data("signals")[name] == "on"):
                phases = ("Inactive", "Overruled")  # a hold may stand in the way of its revert
            elif any(holder.blocks(shape) for holder in holders):
                phases = ("Overruled",)
            else:
                phases = ("Met",)
                holders.append(shape)
            require(status["phase"] in phases, "holds", f"{name} should be {phases[0]}: {status}")

    def calm_down(self):
        self.arena.set("signals", **dict.fromkeys(NAMES, "off"))

    def _check_values(self, invariant):
        for (target, key), allowed in self._outside_values.items():
            require(
                self._data(target).get(key) in allowed, invariant, f"{target}.{key} is not back: {self._data(target)}"
            )

    def check_reverted(self):
        self._check_values("reverts")
        for target in TARGETS:
            stored = self.arena.get(CONFIG_MAP.ref(NAMESPACE, target), self.homes[target])
            require(SAVED_VALUES not in stored["metadata"].get("annotations", {}), "reverts", f"left over: {stored}")


class Tug(Melee):
    """All want one field."""

    def shape(self, random):
        shape = super().shape(random)
        return shape._replace(wants=tuple(("left", "a", value) for _, _, value in shape.wants[:1]))


class Abroad(Melee):
    """`left` is in a cluster with two names, and `right` at home, which also has a name."""

    homes = {"left": "east", "right": ""}  # noqa: RUF012
    kinds = (*Cast.kinds, REMOTE_CLUSTER)

    def begin(self, random):
        self._is_plain = random.random() < 0.3  # all use the same names
        self.arena.add(scene.remote_cluster("east"), scene.remote_cluster("alias", clusterId="east"))
        self.arena.add(scene.remote_cluster("here", clusterId="local"), config_map("left", NAMESPACE, {"a": "decoy"}))
        super().begin(random)

    def shape(self, random):
        names = {"left": random.choice(("east", "alias")), "right": random.choice((None, None, "here"))}
        return super().shape(random)._replace(clusters={"left": "east"} if self._is_plain else names)

    def change(self, random):
        arena, choice = self.arena, random.randrange(20)
        if choice < 3:
            arena.cut_off("east")
        elif choice == 3:
            arena.invalidate(random.choice(("east", "alias", "here")))
        elif choice == 4:
            arena.rebuild("east")
            self._create("left")
        else:
            super().change(random)

    def heal(self):
        super().heal()
        for name in ("east", "alias", "here"):
            if self.arena.remotes.fault(f"{NAMESPACE}/{name}@{self.arena.remotes.id_of(name)}"):
                self.arena.reconnect(name)

    def can_see(self, name):
        """One that has just lost or regained a cluster may not have been able to claim its holds."""
        return super().can_see(name) and self._is_plain and all(self.arena.watched.values())

    def check_reverted(self):
        super().check_reverted()
        require(self.arena.data("left") == {"a": "decoy"}, "holds", "the object of the same name at home was written")
