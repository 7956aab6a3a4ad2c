"""Items and their Goal are deleted and made again while they have patched an object that they share."""

from goalkeeper.objects.identity import GOAL
from tests.drills.arena import CONFIG_MAP, require
from tests.drills.casts.base import LEVELS, Cast
from tests.drills.scene import ACCOUNT, NAMESPACE, UNCLAIMED
from tests.support.manifests import config_map, goal, query, set_data

NODES = ("a", "b", "c")
ORIGINAL = {"role": "primary"}
_SETTLING = 5.0
_NAME = "${item.metadata.name}"


def _node(name, health):
    return config_map(name, NAMESPACE, {"health": health, "owner": UNCLAIMED}, labels={"node": "yes"})


def _goal(name, random, **spec):
    return goal(
        name,
        NAMESPACE,
        serviceAccountName=ACCOUNT,
        priority=random.choice(LEVELS),
        releaseAfter=random.choice(("0s", "0s", "1s")),
        retry={"backoff": "1s", "maxBackoff": "2s"},
        limits={"maxRuns": 100},
        **spec,
    )


class Drain(Cast):
    """The items want one value in the shared field, or each its own. A plain Goal may want a third."""

    items = NODES

    def begin(self, random):
        wanted = {"role": random.choice(("standby", _NAME))} | random.choice(({}, {_NAME: "down"}))
        steps = [set_data("shared", wanted, name="share", revert=True)]
        steps += [set_data("item", {"owner": "drain"}, name="own", revert=True)] * random.randrange(2)
        self._drain = _goal(
            "drain",
            random,
            forEach=query(selector={"matchLabels": {"node": "yes"}}),
            observe={"shared": query("shared")},
            when='item.data.health == "bad"',
            transitions=random.sample(steps, len(steps)),
        )
        self.arena.add(config_map("shared", NAMESPACE, ORIGINAL), _node("a", "bad"), self._drain)
        self.arena.add(config_map("signal", NAMESPACE, {"rival": "off"}))
        if random.random() < 0.5:
            observe = {each: query(each) for each in ("shared", "signal")}
            take = set_data("shared", {"role": random.choice(("standby", "third"))}, revert=True)
            self.arena.add(
                _goal("rival", random, observe=observe, when='signal.data.rival == "on"', transitions=[take])
            )

    def _exists(self, name):
        return self.arena.get(CONFIG_MAP.ref(NAMESPACE, name)) is not None

    def change(self, random):
        arena, name, choice = self.arena, random.choice(NODES), random.randrange(20)
        if choice < 4:
            arena.set("signal", rival="on" if arena.data("signal")["rival"] == "off" else "off")
        elif choice == 4:
            arena.delete(GOAL.ref(NAMESPACE, "drain"))
            arena.run(random.choice((0, 3, 200)))
            arena.add(self._drain)
        elif not self._exists(name):
            arena.add(_node(name, random.choice(("bad", "bad", "good"))))
        elif choice < 10:
            arena.set(name, health="good" if arena.data(name)["health"] == "bad" else "bad")
        else:
            arena.delete(CONFIG_MAP.ref(NAMESPACE, name))
            if choice > 15:
                arena.add(_node(random.choice([each for each in NODES if not self._exists(each)]), "bad"))

    def check_statuses(self):
        statuses, shared = list(map(self.arena.goal_status, self.goals)), self.arena.data("shared")
        is_at_rest = all(each.get("phase") == "Inactive" for each in statuses)
        is_told = any(condition["type"] == "Reverted" for each in statuses for condition in each.get("conditions", ()))
        require(
            not is_at_rest or is_told or shared == ORIGINAL, "status", f"{shared} is left, and all is well: {statuses}"
        )

    def calm_down(self):
        """A new item must restore the shared field. What only a deleted one held waits for its return."""
        arena = self.arena
        arena.set("signal", rival="off")
        for name in filter(self._exists, NODES):
            arena.set(name, health="good")
        arena.advance(_SETTLING)
        self.check_statuses()
        arena.add(_node("last", "bad"))
        arena.advance(_SETTLING)
        arena.set("last", health="good")
        arena.advance(_SETTLING)
        require(arena.data("shared")["role"] == ORIGINAL["role"], "reverts", f"it is not back: {arena.data('shared')}")
        arena.add(*(_node(name, "good") for name in NODES if not self._exists(name)))

    def check_reverted(self):
        require(self.arena.data("shared") == ORIGINAL, "reverts", f"it is not back: {self.arena.data('shared')}")
