"""Plays those who intervene, and checks that the engine heeds what it has been told of them."""

import itertools
from datetime import UTC, datetime

from goalkeeper.objects.identity import GOAL, INTERVENTION, ref_of
from tests.drills.arena import Observer, require
from tests.drills.scene import NAMESPACE
from tests.support.manifests import intervention

_PRECEDENCE = ("pause", "release", "activate")


class People(Observer):
    def __init__(self, arena):
        self.arena = arena
        self._numbers = itertools.count(1)
        self._made = []

    def intervene(self, action, goal, *, seconds=None, item=None, **spec):
        if seconds:
            spec["expiresAt"] = datetime.fromtimestamp(self.arena.wall + seconds, UTC).isoformat()
        if item:
            spec["item"] = item
        made = intervention(f"{action}-{next(self._numbers)}", NAMESPACE, action, goal=goal, **spec)
        self._made.append(ref_of(made))
        self.arena.add(made)

    def steering(self):
        return [each for each in self.arena.cluster.objects(INTERVENTION) if each["spec"]["action"] in _PRECEDENCE]

    def end(self, chosen=lambda spec: True):
        for each in self.steering():
            if chosen(each["spec"]):
                self.arena.delete(ref_of(each))

    def action_on(self, goal, item=""):
        return self._strongest(self.steering(), goal, item)

    def told_action_on(self, goal, item=""):
        return self._strongest(filter(None, map(self.arena.told.get, self._made)), goal, item)

    def wants(self, goal, when):
        """Whether a Goal that is not paused should be active."""
        return {"release": False, "activate": True}.get(self.action_on(goal), when)

    def _strongest(self, interventions, goal, item):
        actions = {
            spec["action"]
            for spec in (each["spec"] for each in interventions)
            if spec["goal"] == goal
            and spec.get("item", item) == item
            and ("expiresAt" not in spec or self.arena.wall < datetime.fromisoformat(spec["expiresAt"]).timestamp())
        }
        return next((each for each in _PRECEDENCE if each in actions), None)

    def starting(self, request):
        origin = request.origin
        if origin.owner.type == GOAL:
            action = self.told_action_on(origin.owner.name, origin.item.rpartition("/")[2])
            # One that waits for a dependent is still active, but repairs nothing.
            is_allowed = action in (None, "activate") or (action == "release" and origin.action == "revert")
            require(is_allowed, "interventions", f"{origin} started under `{action}`")

    def recorded(self, entry):
        forbidden = {"Activated": ("pause", "release"), "Released": ("pause",)}.get(entry.type)
        if forbidden:
            action = self.told_action_on(entry.goal.name, entry.item.rpartition("/")[2])
            require(action not in forbidden, "interventions", f"{entry.goal.name} was {entry.type} under `{action}`")

    def check_statuses(self):
        for each in self.steering():
            spec, phase = each["spec"], each.get("status", {}).get("phase")
            if phase == "Active" and self.arena.watched[INTERVENTION] and not spec.get("item"):
                require(self.action_on(spec["goal"]) == spec["action"], "status", f"it does not steer: {each}")
