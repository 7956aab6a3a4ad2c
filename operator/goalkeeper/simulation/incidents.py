"""Stores Incidents in a simulated cluster, as the operator does in a real one."""

from goalkeeper.core.model.timeline import TimelineEntry
from goalkeeper.incidents.episode import start_of
from goalkeeper.incidents.log import IncidentLog
from goalkeeper.objects.identity import INCIDENT, ref_of
from goalkeeper.objects.paths import value_at
from goalkeeper.simulation.cluster import SimulatedCluster


class SimulatedIncidents:
    """Follows a timeline. It works only when asked to, so a run in which nobody reads Incidents pays nothing."""

    def __init__(self, cluster: SimulatedCluster, timeline: list[TimelineEntry], operator_namespace: str) -> None:
        self._cluster = cluster
        self._timeline = timeline
        self._log = IncidentLog(operator_namespace)
        self._read = 0

    def store(self, now: float) -> bool:
        """Brings the Incidents up to date. False if no entry was new."""
        entries = self._timeline[self._read :]
        if not entries:
            return False
        if not self._read:  # an episode that is under way goes on in its Incident
            earlier = self._cluster.objects(INCIDENT)
            for incident in sorted(
                earlier, key=lambda each: (value_at(each, ("status", "phase")) == "Open", start_of(each)), reverse=True
            ):
                self._log.load(incident, now)
        self._read = len(self._timeline)
        for entry in entries:
            self._log.add(entry)
        for incident in self._log.take_changed():
            if self._cluster.get(ref_of(incident)):
                self._cluster.set_status(ref_of(incident), incident["status"])
            else:
                self._cluster.put(incident, "goalkeeper")
        for ref in filter(self._cluster.get, self._log.take_expired(now)):
            self._cluster.delete(ref)
        return True
