"""Captures and restores who is woken by which change, and at which time."""

from collections.abc import Hashable, Iterator
from dataclasses import fields
from itertools import zip_longest
from typing import Any

from goalkeeper.core.cache.selections import Selection
from goalkeeper.core.cache.store import NAMESPACE_LABELS, Freshness, Listing
from goalkeeper.core.cache.subscriptions import Subscriptions
from goalkeeper.core.cache.watches import Watch
from goalkeeper.core.checkpoint.ids import ById, Ids
from goalkeeper.core.checkpoint.state import Checkpoint, PreloadEntry, ReaderEntry, Sections, TimerEntry, TopicEntry
from goalkeeper.core.evaluation.preload import Preload
from goalkeeper.core.goals.dependencies import DependenciesIn
from goalkeeper.core.goals.tally import FailbackOf, PhaseOf
from goalkeeper.core.holds import HoldsOn
from goalkeeper.core.model.adapters import adapter_for
from goalkeeper.core.model.inputs import Permission
from goalkeeper.core.scheduling.heap import Heap
from goalkeeper.core.scheduling.timers import Timers
from goalkeeper.objects.identity import Json, Kind, Ref

# For each stored type of topic: its class, and the class of its subject. Some topics are their own subject.
_TOPICS: dict[str, tuple[type, type]] = {
    "object": (Ref, Ref),
    "kind": (Kind, Kind),
    "permission": (Permission, Permission),
    "freshness": (Freshness, Kind),
    "listing": (Listing, int),
    "holds": (HoldsOn, Ref),
    "phase": (PhaseOf, Ref),
    "failback": (FailbackOf, Ref),
    "dependencies": (DependenciesIn, str),
}
_TYPES = {topic: name for name, (topic, _) in _TOPICS.items()}
_CACHED = "cached"  # a watch or a selection, which has an entry of its own under the same id unless it has ended
_NAMESPACE_LABELS = "namespace_labels"


class Ended:
    """Stands for a watch or a selection that is still a topic, and that nothing can touch any more."""


def capture_wakeups(subscriptions: Subscriptions, timers: Timers, ids: Ids) -> Sections:
    """Copies the subscriptions in both directions, as each has an order of its own."""
    topics = list(subscriptions._subscribers)
    readers = list(map(tuple, subscriptions._subscribers.values()))
    topics_read, abandoned = subscriptions._topics.copy(), list(subscriptions.abandoned)
    unread = [topic for topic in abandoned if topic not in subscriptions._subscribers]
    due = timers._due._live.copy()

    def topic_entries() -> Iterator[TopicEntry]:
        for topic, its_readers in zip_longest((*topics, *unread), readers, fillvalue=()):
            yield TopicEntry(ids[topic], *_described(topic), [ids[each] for each in its_readers])

    def timer_entries() -> Iterator[TimerEntry]:
        yield from (TimerEntry(ids[sleeper], at) for at, _, sleeper in sorted(due.values()))

    return {
        "topics": topic_entries(),
        "readers": (ReaderEntry(ids[each], [ids[topic] for topic in read]) for each, read in topics_read.items()),
        "abandoned_topics": (ids[topic] for topic in abandoned),
        "timers": timer_entries(),
    }


def restore_wakeups(subscriptions: Subscriptions, timers: Timers, checkpoint: Checkpoint, parts: ById) -> None:
    """Replaces all subscriptions and timers. Every part must have been restored."""
    for entry in checkpoint.topics:
        parts[entry.id] = parts.get(entry.id, Ended()) if entry.type == _CACHED else _topic(entry)
    subscriptions._subscribers = {
        parts[entry.id]: {parts[reader]: None for reader in entry.readers}
        for entry in checkpoint.topics
        if entry.readers
    }
    subscriptions._topics = {
        parts[each.id]: tuple(parts[topic] for topic in each.topics) for each in checkpoint.readers
    }
    subscriptions.abandoned = {parts[topic]: None for topic in checkpoint.abandoned_topics}
    timers._due = Heap()
    for timer in checkpoint.timers:
        timers.set(parts[timer.id], timer.at)


def capture_preload(preload: Preload | None, ids: Ids) -> PreloadEntry | None:
    return None if preload is None else PreloadEntry(ids[preload], preload._is_complete)


def restore_preload(preload: Preload | None, entry: PreloadEntry | None, parts: ById) -> None:
    if preload is not None and entry is not None:
        parts[entry.id], preload._is_complete = preload, entry.is_complete


def _described(topic: Any) -> tuple[str, Json]:
    if isinstance(topic, Watch | Selection | Ended):
        return _CACHED, None
    if topic == NAMESPACE_LABELS:
        return _NAMESPACE_LABELS, None
    name = _TYPES[type(topic)]
    if isinstance(topic, _TOPICS[name][1]):
        return name, topic
    return name, topic[0] if isinstance(topic, tuple) else getattr(topic, fields(topic)[0].name)


def _topic(entry: TopicEntry) -> Hashable:
    if entry.type == _NAMESPACE_LABELS:
        return NAMESPACE_LABELS
    topic, subject_class = _TOPICS[entry.type]
    subject = adapter_for(subject_class).validate_python(entry.subject)
    made: Hashable = subject if topic is subject_class else topic(subject)
    return made
