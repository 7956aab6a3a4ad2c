"""The Incidents of all Goals: which episode an entry belongs to, and what must be stored or deleted."""

from collections.abc import Callable, Iterable
from typing import TypeAlias

from goalkeeper.core.model.clock import seconds_of, timestamp
from goalkeeper.core.model.timeline import TimelineEntry
from goalkeeper.incidents.entries import stored_entry
from goalkeeper.incidents.episode import Episode, start_of
from goalkeeper.incidents.history import IncidentHistory
from goalkeeper.incidents.names import goal_of, incident_name
from goalkeeper.objects.identity import INCIDENT, Object, Ref, ref_of

Changes: TypeAlias = dict[Ref, Episode | None]  # by Incident; None deletes it

_SIGNS_OF_AN_EPISODE = ("Opened", "Resumed", "Activated", "Wrote", "ApprovalRequested", "Recovered")
_REMEMBER_NAMES = 60.0


class IncidentLog:
    """Folds entries into episodes. `on_recovered` and `on_closed` are called once for each episode."""

    def __init__(
        self,
        operator_namespace: str,
        history: int = 10,
        *,
        on_recovered: Callable[[Episode], None] = lambda episode: None,
        on_closed: Callable[[Episode], None] = lambda episode: None,
    ) -> None:
        self._operator_namespace = operator_namespace
        self._history = IncidentHistory(history)
        self._on_recovered = on_recovered
        self._on_closed = on_closed
        self._open: dict[Ref, Episode] = {}
        self._changes: dict[Ref, Changes] = {}
        self._never_taken: set[Ref] = set()
        self._named_at: dict[Ref, int] = {}  # two episodes can begin in one millisecond
        self._found_open: dict[Ref, list[Episode]] = {}  # newest first; a Closed one may yet prove to be newer
        self.unconfirmed: dict[Ref, Episode] = {}  # Open, though the engine has not said that they began or go on

    def open_episodes(self) -> Iterable[Episode]:
        return self._open.values()

    def open_episode(self, goal: Ref) -> Episode | None:
        return self._open.get(goal)

    def namespace_of(self, goal: Ref) -> str:
        """Gives the namespace that has a Goal's Incidents."""
        return goal.namespace or self._operator_namespace

    def add(self, entry: TimelineEntry) -> None:
        """Takes in any entry. One of a Goal that is not episodic, or outside an episode, is left out."""
        goal = entry.goal
        episode = self._open.get(goal)
        if episode is not None and self._ends_before(episode, entry):
            episode = None
        if not entry.is_episodic:
            return
        if episode is None and (episode := self._begin(entry)) is None:
            return
        if entry.type in ("Opened", "Resumed"):
            self.unconfirmed.pop(goal, None)
        if entry.scope:  # a Goal that was found deleted has no rank
            episode.level, episode.scope = entry.level, entry.scope
        self._append(episode, stored_entry(entry))

    def load(self, obj: Object, now: float) -> None:
        """Takes in an Incident that the cluster has. Give the Open ones newest first, and then the Closed ones."""
        goal, status, ref = goal_of(obj), obj.get("status") or {}, ref_of(obj)
        if goal is None or ref.namespace != self.namespace_of(goal):
            return  # whoever made it may have no say over that Goal
        current = self._open.get(goal)
        if ref in self._changes.get(goal, ()) or (current is not None and current.ref == ref):
            return
        if status.get("phase") == "Open":
            try:
                episode = Episode.from_object(obj, goal)
                episode.to_object()
            except (ValueError, OverflowError):  # someone has edited in a time that is out of range
                return
            newer = self._found_open.setdefault(goal, [])
            if newer:
                self.close_unrecorded(episode, newer[-1].started_at, is_deleted=newer[-1].uid != episode.uid)
            else:
                self._go_on_with(episode, now)
            newer.append(episode)
        else:
            started_at = start_of(obj)
            self._keep(goal, ref, started_at, seconds_of(status.get("endedAt")) or started_at)
            found = self._found_open.get(goal, [])
            for index, each in enumerate(found):
                if each.started_at < started_at < (each.ended_at or now):
                    found[index] = self._split_at(each, started_at, obj["spec"].get("goalUid", ""))

    def finish_loading(self, namespace: str) -> None:
        """Notes that the Closed Incidents of a namespace are all loaded. An empty namespace means all."""
        for goal in [goal for goal in self._found_open if namespace in ("", self.namespace_of(goal))]:
            del self._found_open[goal]

    def close_unrecorded(self, episode: Episode, now: float, *, is_deleted: bool) -> None:
        """Closes an episode whose end the engine will not report, because it was over before this leader began."""
        if is_deleted:
            self._end(episode, now, "Abandoned", "the Goal was found deleted")
        else:
            self._end(episode, now, "EndNotRecorded", "it ended while no operator was recording")

    def expire(self, now: float) -> None:
        """Has the Incidents deleted that are too old."""
        for goal, ref in self._history.take_too_old(now):
            self._delete(goal, ref)
        self._named_at = {goal: at for goal, at in self._named_at.items() if at / 1000 > now - _REMEMBER_NAMES}

    # What must be stored

    def changed_goals(self) -> list[Ref]:
        return list(self._changes)

    def has_changes(self, goal: Ref) -> bool:
        return goal in self._changes

    def take_changes(self, goal: Ref, *, is_flapping: bool = False) -> Changes:
        """Gives what must be stored or deleted for one Goal.

        While it `is_flapping`, only the newest of its new Incidents is given, as the others may soon be out of history.
        """
        changes = self._changes.pop(goal, {})
        if is_flapping and (older := [ref for ref in changes if ref in self._never_taken][:-1]):
            self._changes[goal] = {ref: changes.pop(ref) for ref in older}
        self._never_taken.difference_update(changes)
        return changes

    def put_back(self, goal: Ref, ref: Ref, episode: Episode | None) -> None:
        """Keeps a change that could not be made, unless a later one has replaced it."""
        self._changes.setdefault(goal, {}).setdefault(ref, episode)

    def take_changed(self) -> list[Object]:
        """Gives every Incident that is new or has changed, for a driver whose writes cannot fail."""
        return [episode.to_object() for _, episode in self._take(deletions=False) if episode]

    def take_expired(self, now: float) -> list[Ref]:
        """Gives every Incident to delete, for a driver whose writes cannot fail."""
        self.expire(now)
        return [ref for ref, _ in self._take(deletions=True)]

    def _take(self, *, deletions: bool) -> list[tuple[Ref, Episode | None]]:
        taken = []
        for goal, changes in list(self._changes.items()):
            taken += [(ref, changes.pop(ref)) for ref in list(changes) if (changes[ref] is None) == deletions]
            if not changes:
                del self._changes[goal]
        self._never_taken.difference_update(ref for ref, _ in taken)
        return taken

    # Episodes

    def _ends_before(self, episode: Episode, entry: TimelineEntry) -> bool:
        """Closes the open episode if the entry cannot be part of it."""
        if entry.uid != episode.uid or entry.type == "Opened":
            self.close_unrecorded(episode, entry.at, is_deleted=entry.uid != episode.uid)
        elif not entry.is_episodic and entry.type in ("Closed", "Abandoned"):
            self._append(episode, stored_entry(entry))
        elif not entry.is_episodic:
            self._end(episode, entry.at, "EndNotRecorded", "the Goal was edited, and no longer gets Incidents")
        return episode.is_closed

    def _begin(self, entry: TimelineEntry) -> Episode | None:
        goal = entry.goal
        if entry.type not in _SIGNS_OF_AN_EPISODE:
            return None
        named_at = self._named_at[goal] = max(int(entry.at * 1000), self._named_at.get(goal, -1) + 1)
        ref = INCIDENT.ref(self.namespace_of(goal), incident_name(goal, named_at))
        episode = self._open[goal] = self.unconfirmed[goal] = Episode(ref, goal, entry.uid)
        self._never_taken.add(ref)
        self._keep(goal, ref, entry.at, None)
        return episode

    def _go_on_with(self, stored: Episode, now: float) -> None:
        """Joins an Open Incident of the cluster to what the engine has said of its Goal since this leader began."""
        goal = stored.goal
        since = [each for each in self._changes.get(goal, {}).values() if each and each.ref in self._never_taken]
        if not since:
            self._open[goal] = self.unconfirmed[goal] = stored
            self._keep(goal, stored.ref, stored.started_at, None)
        elif (resumed := since[0]).is_whole or resumed.uid != stored.uid:
            self.close_unrecorded(stored, min(now, resumed.started_at), is_deleted=resumed.uid != stored.uid)
        else:
            had_recovered = stored.time_to_recover is not None
            stored.extend(resumed)
            self._history.forget(goal, resumed.ref)
            self._delete(goal, resumed.ref)
            if not resumed.is_closed:
                self._open[goal] = stored
                self.unconfirmed.pop(goal, None)
            self._changes.setdefault(goal, {})[stored.ref] = stored
            self._keep(goal, stored.ref, stored.started_at, stored.ended_at)
            if not had_recovered and stored.time_to_recover is not None:
                self._on_recovered(stored)

    def _split_at(self, found: Episode, at: float, next_uid: str) -> Episode:
        """Ends an Incident whose close was lost when the next one began. What it got since becomes a new Incident."""
        goal = found.goal
        earlier, entries = found.split(at)
        was_open = self._open.get(goal) is found
        self._forget_if_open(found)
        self.close_unrecorded(earlier, at, is_deleted=next_uid != found.uid)
        if any(entry["type"] in _SIGNS_OF_AN_EPISODE for entry in entries):
            name = incident_name(goal, int(seconds_of(entries[0]["at"]) * 1000))
            later = Episode(INCIDENT.ref(found.ref.namespace, name), goal, found.uid)
            later.level, later.scope = found.level, found.scope
            for entry in entries:
                later.add(entry)
            if was_open:
                self._open[goal] = self.unconfirmed[goal] = later
            self._changes.setdefault(goal, {})[later.ref] = later
            self._keep(goal, later.ref, later.started_at, later.ended_at)
        return earlier

    def _end(self, episode: Episode, at: float, type_: str, message: str) -> None:
        self._append(episode, {"at": timestamp(at, "milliseconds"), "type": type_, "message": message})

    def _append(self, episode: Episode, entry: Object) -> None:
        goal = episode.goal
        is_first_recovery = entry["type"] == "Recovered" and episode.time_to_recover is None
        episode.add(entry)
        self._changes.setdefault(goal, {})[episode.ref] = episode
        if is_first_recovery and episode.time_to_recover is not None:
            self._on_recovered(episode)
        if episode.is_closed:
            self._forget_if_open(episode)
            self._keep(goal, episode.ref, episode.started_at, episode.ended_at)

    def _forget_if_open(self, episode: Episode) -> None:
        if self._open.get(episode.goal) is episode:
            del self._open[episode.goal]
            self.unconfirmed.pop(episode.goal, None)
            self._on_closed(episode)

    def _keep(self, goal: Ref, ref: Ref, started_at: float, ended_at: float | None) -> None:
        for surplus in self._history.put(goal, ref, started_at, ended_at):
            self._delete(goal, surplus)

    def _delete(self, goal: Ref, ref: Ref) -> None:
        changes = self._changes.setdefault(goal, {})
        changes[ref] = None
        if ref in self._never_taken:
            self._never_taken.remove(ref)
            del changes[ref]
        if not changes:
            del self._changes[goal]
