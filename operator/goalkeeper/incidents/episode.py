"""One episode of one Goal, and its Incident object."""

from collections import Counter
from typing import Self

from goalkeeper.api.durations import format_duration
from goalkeeper.api.incident import IncidentOutcome
from goalkeeper.core.model.clock import seconds_of, timestamp
from goalkeeper.core.model.conditions import present
from goalkeeper.core.model.text import joined
from goalkeeper.incidents.names import GOAL_LABEL, goal_label
from goalkeeper.incidents.summary import Summary
from goalkeeper.incidents.timeline import BoundedTimeline
from goalkeeper.objects.identity import API_VERSION, CLUSTER_GOAL, INCIDENT, Object, Ref, ref_of

BEGINNING_LOST = "its beginning was not recorded"

_STAYS_FAILED_OVER = "its targets stay failed over, and `goalkeeper revert` lists what can be restored"
_TAKEOVER = 2.0
_ENDS = ("Closed", "Abandoned", "EndNotRecorded")


class Episode:
    """Takes in stored entries, and gives the Incident."""

    def __init__(self, ref: Ref, goal: Ref, uid: str) -> None:
        self.ref = ref
        self.goal = goal
        self.uid = uid
        self.level = ""
        self.scope = ""
        self.timeline = BoundedTimeline()
        self._summary = Summary()
        self._started_at = 0.0
        self._resumed_at = 0.0
        self._is_whole = False  # its beginning was recorded
        self._end: Object | None = None

    @classmethod
    def from_object(cls, obj: Object, goal: Ref) -> Self:
        """Reads an Open Incident, to go on with it."""
        status = obj["status"]
        episode = cls(ref_of(obj), goal, obj["spec"].get("goalUid", ""))
        episode.level, episode.scope = status.get("priority", ""), status.get("scope", "")
        episode._started_at = start_of(obj)
        entries = [each for each in status.get("timeline", ()) if "at" in each and "type" in each]
        if entries:
            episode._begin(entries[0])
        for entry in entries:
            episode.add(entry)
        episode.timeline.raise_counts(status.get("counts") or {})
        episode._summary.restore(status)
        return episode

    @property
    def is_closed(self) -> bool:
        return self._end is not None

    @property
    def is_whole(self) -> bool:
        """Whether its beginning was recorded."""
        return self._is_whole

    @property
    def started_at(self) -> float:
        return self._started_at

    @property
    def ended_at(self) -> float | None:
        return seconds_of(self._end["at"]) if self._end else None

    @property
    def time_to_recover(self) -> float | None:
        """The seconds until it was first Met, if both times are known."""
        recovered_at = self._summary.recovered_at
        return max(seconds_of(recovered_at) - self._started_at, 0.0) if recovered_at and self._is_whole else None

    @property
    def outcome(self) -> IncidentOutcome:
        return self._outcome()[0]

    def add(self, entry: Object) -> None:
        type_ = entry["type"]
        if self._is_repeat(entry):
            return
        if type_ == "Resumed":
            self._resumed_at = seconds_of(entry["at"])
        if not self._started_at:
            self._begin(entry)
        if type_ == "Abandoned" and _STAYS_FAILED_OVER not in entry.get("message", ""):
            entry = entry | {"message": joined(entry.get("message", ""), _STAYS_FAILED_OVER)}
        if type_ in _ENDS:
            self._end = self._end or entry
        self._summary.add(entry)
        self.timeline.add(entry)

    def extend(self, later: "Episode") -> None:
        """Appends what a new leader recorded before it had read this Incident."""
        kept = later.timeline.entries()
        for entry in kept:
            self.add(entry)
        counts = self.timeline.counts + later.timeline.counts
        counts.subtract(entry["type"] for entry in kept)
        self.timeline.raise_counts(counts)
        if later.timeline.omitted:
            self._summary.restore(later.to_object()["status"] | {"cause": self._summary.cause})
        self.level, self.scope = later.level, later.scope

    def split(self, at: float) -> tuple["Episode", list[Object]]:
        """Gives the Open episode that this was before a time, and its other entries."""
        earlier = Episode(self.ref, self.goal, self.uid)
        earlier.level, earlier.scope = self.level, self.scope
        earlier._started_at, earlier._is_whole = self._started_at, self._is_whole
        later: list[Object] = []
        for entry in self.timeline.entries():
            if later or entry["type"] in _ENDS or seconds_of(entry["at"]) > at:
                later.append(entry)
            else:
                earlier.add(entry)
        earlier.timeline.raise_counts(self.timeline.counts - Counter(entry["type"] for entry in later))
        return earlier, later

    def to_object(self) -> Object:
        summary, ended_at, time_to_recover = self._summary, self.ended_at, self.time_to_recover
        outcome, message = self._outcome()
        has_duration = self._is_whole and outcome != "Unknown"
        status = {
            "phase": "Closed" if self.is_closed else "Open",
            "outcome": outcome,
            "message": message,
            "cause": summary.cause if self._is_whole else BEGINNING_LOST,
            "priority": self.level,
            "scope": self.scope,
            "startedAt": timestamp(self._started_at),
            "recoveredAt": summary.recovered_at and timestamp(seconds_of(summary.recovered_at)),
            "endedAt": None if ended_at is None else timestamp(ended_at),
            "timeToRecover": None if time_to_recover is None else rounded_duration(time_to_recover),
            "duration": rounded_duration(ended_at - self._started_at)
            if ended_at is not None and has_duration
            else None,
            "approval": None if self.is_closed else summary.approval,
            "failure": summary.failure,
            "counts": dict(self.timeline.counts),
            "omitted": self.timeline.omitted or None,
            "timeline": self.timeline.entries(),
        }
        labels = {GOAL_LABEL: goal_label(self.goal.name)}
        return {
            "apiVersion": API_VERSION,
            "kind": INCIDENT.kind,
            "metadata": {"namespace": self.ref.namespace, "name": self.ref.name, "labels": labels},
            "spec": {"clusterGoal" if self.goal.type == CLUSTER_GOAL else "goal": self.goal.name, "goalUid": self.uid},
            "status": present(status),
        }

    def _is_repeat(self, entry: Object) -> bool:
        """Gives whether a new leader only tells again of a recovery, an approval or an Intervention."""
        if entry["type"] == "Recovered" and seconds_of(entry["at"]) < self._resumed_at + _TAKEOVER:
            return self._summary.is_met
        if entry["type"] == "Intervened" and seconds_of(entry["at"]) < self._resumed_at + _TAKEOVER:
            return any(each.get("message") == entry.get("message") for each in self.timeline.entries())
        return entry["type"] == "ApprovalRequested" and self._summary.is_waiting_for(entry)

    def _begin(self, entry: Object) -> None:
        self._started_at, self._is_whole = seconds_of(entry["at"]), entry["type"] == "Opened"

    def _outcome(self) -> tuple[IncidentOutcome, str]:
        if self._end is None or self._end["type"] == "Closed":
            return self._summary.outcome(is_closed=self.is_closed)
        return "Abandoned" if self._end["type"] == "Abandoned" else "Unknown", self._end.get("message", "")


def start_of(incident: Object) -> float:
    """Gives when a stored Incident began. Only its timeline has the milliseconds."""
    status = incident.get("status") or {}
    first, *_ = status.get("timeline") or [{}]
    return seconds_of(first.get("at") or status.get("startedAt") or incident["metadata"].get("creationTimestamp"))


def rounded_duration(seconds: float) -> str:
    """Spells a duration with no more digits than a person wants."""
    return format_duration(round(seconds, 3 if seconds < 1 else 1 if seconds < 60 else 0))
