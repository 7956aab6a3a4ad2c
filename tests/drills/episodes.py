"""Checks the timeline from which Incidents are made: an episode opens once, closes once, and has every write."""

from collections import Counter

from goalkeeper.core.model.effects import Write
from goalkeeper.core.model.inputs import StartedLeading
from goalkeeper.objects.identity import GOAL
from tests.drills.arena import Observer, require


class Episodes(Observer):
    def __init__(self, arena):
        self.arena = arena
        self._open = set()  # the Goals of which this leader has begun or resumed an episode
        self._seen = set()  # the same by UID, also after the episode's end
        self._owing = set()  # the Goals that have said that a value did not go back
        self._unrecorded = Counter()  # by Goal and item: answered writes less entries
        self._requests = {}  # by id: the origins of those in flight
        self._is_ending = False  # a deposed engine still takes the answers that arrived before

    def given(self, event):
        if isinstance(event, StartedLeading):
            self._is_ending = False

    def deleted(self, ref):
        """A write that is under way as its Goal or item is deleted gets no entry."""

        def is_gone(goal, item):
            return goal == ref or item == ref.label

        self._requests = {key: each for key, each in self._requests.items() if not is_gone(each.owner, each.item)}
        self._unrecorded = Counter({key: count for key, count in self._unrecorded.items() if not is_gone(*key)})

    def recorded(self, entry):
        name = entry.goal.name
        if self._is_ending or entry.type == "Intervened":  # that may come before the episode that it causes
            return
        if entry.type == "Abandoned":
            # It may have been deleted before this leader could resume it.
            require(name in self._open or entry.uid not in self._seen, "incidents", f"{name}: abandoned after its end")
            self.deleted(entry.goal)
            self._seen.add(entry.uid)
            self._open.discard(name)
            return
        begins = entry.type in ("Opened", "Resumed")
        require(begins != (name in self._open), "incidents", f"{name}: {entry.type} in the wrong place")
        if begins:
            self._open.add(name)
            self._seen.add(entry.uid)
        elif entry.type == "Closed":
            self._open.remove(name)
        elif entry.type == "NotReverted":
            self._owing.add(name)
        elif entry.type in ("Wrote", "Reverted"):
            self._unrecorded -= Counter([(entry.goal, entry.item)])

    def _is_late_revert(self, origin):
        """One that is owed to an object which the Goal no longer names keeps no episode open."""
        return origin.action == "revert" and origin.owner.name not in self._open and origin.owner.name in self._owing

    def starting(self, request):
        origin = self._requests[request.id] = request.origin
        if origin.owner.type == GOAL and not self._is_late_revert(origin):
            require(origin.owner.name in self._open, "incidents", f"{origin} started outside an episode")

    def answered(self, request):
        if (origin := self._requests.pop(request.effect.id, None)) is None:
            return
        is_after_the_end = origin.action == "revert" and origin.owner.name not in self._open  # or its target is gone
        has_succeeded = 200 <= request.answer.status < 300 and not request.reply.lost
        is_news = not isinstance(request.effect, Write) or _content(request.before) != _content(request.after)
        if origin.owner.type == GOAL and has_succeeded and is_news and not is_after_the_end:
            self._unrecorded[origin.owner, origin.item] += 1

    def stopped_leading(self):
        self._is_ending = True
        self._open.clear()
        self._seen.clear()
        self._unrecorded.clear()

    def check_at_rest(self, goals):
        require(not self._unrecorded, "incidents", f"writes are missing from the timeline: {self._unrecorded}")
        for name in goals:
            status = self.arena.goal_status(name)
            if status["phase"] in ("Met", "Inactive"):
                require((name in self._open) == (status["phase"] == "Met"), "incidents", f"{self._open}: {status}")


def _content(obj):
    return obj and {key: value for key, value in obj.items() if key != "metadata"}
