"""A fresh control plane for one benchmark, and the instruments."""

import asyncio
import os
import sys
import time
from contextlib import contextmanager
from pathlib import Path

import uvloop
from prometheus_client.parser import text_string_to_metric_families

from tests.benchmarks.wire import NAMESPACE, Wire, each_of
from tests.support.cluster import start_cluster
from tests.support.manifests import manifest
from tests.support.operators import Operators
from tests.support.waiting import eventually

LONGEST = 900  # seconds that any one measurement may take


@contextmanager
def fresh_rig():
    with start_cluster(audit_log=False) as cluster, Operators(cluster) as operators:
        cluster.create(manifest("v1", "Namespace", NAMESPACE))
        cluster.grant(NAMESPACE)
        yield Rig(cluster, operators)


class Rig:
    def __init__(self, cluster, operators):
        self.cluster = cluster
        self._operators = operators
        self._baselines = 0

    def run(self, work, *arguments):
        async def connected():
            async with (
                Wire(self.cluster.url, self.cluster.ca_file, self.cluster.token) as wire,
                asyncio.timeout(LONGEST),
            ):
                return await work(wire, *arguments)

        return uvloop.run(connected())

    def create(self, objects):
        def post(wire, obj):
            return wire.send("POST", self.cluster.path(obj["kind"], None, obj["metadata"].get("namespace")), obj)

        self.run(lambda wire: each_of(objects, lambda obj: post(wire, obj)))

    @contextmanager
    def operator(self, *flags, settled=True, kubeconfig=None):
        operator = self._operators(*flags, leader_elect=True, wait=False, kubeconfig=kubeconfig)
        try:
            if settled:
                operator.wait_until_ready(timeout=LONGEST)
                settle(operator)
            yield operator
        finally:
            operator.stop()

    @contextmanager
    def baseline(self, *arguments):
        cluster, group = self.cluster, self.cluster.plane.processes
        self._baselines += 1
        name = f"baseline-{self._baselines}"
        env = os.environ | {"BENCH_URL": cluster.url, "BENCH_CA": str(cluster.ca_file), "BENCH_TOKEN": cluster.token}
        env["PYTHONPATH"] = str(Path(__file__).parents[2])
        process = group.spawn(name, [sys.executable, "-m", "tests.benchmarks.baselines", *map(str, arguments)], env=env)
        try:
            eventually(lambda: "ready" in group.log_of(name).read_text())
            yield
        finally:
            process.kill()
            process.wait()

    @contextmanager
    def apart_from_control_plane(self):
        """Gives one core to this process and those that it starts, and the others to the API server and etcd."""
        own, *others = cores = os.sched_getaffinity(0)
        self._pin(others, [own])
        try:
            yield
        finally:
            self._pin(cores, cores)

    def _pin(self, servers_cores, own_cores):
        os.sched_setaffinity(0, own_cores)
        for program in ("kube-apiserver", "etcd"):
            for thread in os.listdir(f"/proc/{self.cluster.plane.pid_of(program)}/task"):
                os.sched_setaffinity(int(thread), servers_cores)

    def writes_served(self):
        """By the API server's own count, but for Leases."""
        return sum(
            sample.value
            for family in text_string_to_metric_families(self.cluster.request("GET", "/metrics"))
            for sample in family.samples
            if sample.name == "apiserver_request_total"
            and sample.labels["verb"] not in ("GET", "LIST", "WATCH")
            and sample.labels["resource"] != "leases"
        )


def samples(operator):
    families = text_string_to_metric_families(operator.request("GET", "/metrics").data.decode())
    return [sample for family in families for sample in family.samples]


def settle(operator):
    """Waits until it leads and has nothing left to write. Gives when that began."""
    work = ("queue_depth", "writes_in_flight", "status_backlog", "unsaved_records", "incident_backlog")
    quiet_since, deadline = None, time.monotonic() + LONGEST
    while quiet_since is None or time.monotonic() < quiet_since + 1:
        assert time.monotonic() < deadline, "the operator does not come to rest"
        found = [(sample.name.removeprefix("goalkeeper_"), sample.value) for sample in samples(operator)]
        is_quiet = ("leader", 1) in found and not any(value for name, value in found if name in work)
        quiet_since = (quiet_since or time.monotonic()) if is_quiet else None
        time.sleep(0.25)
    return quiet_since


def peak_memory(operator):
    """MiB resident. The operator is one process."""
    lines = Path(f"/proc/{operator.process.pid}/status").read_text().splitlines()
    return next(int(line.split()[1]) for line in lines if line.startswith("VmHWM")) / 1024


def longest_gap(operator):
    """The bucket, in milliseconds, of the longest time between two looks for new work."""
    counts = gaps(operator)
    return 1000 * min(bound for bound, count in counts.items() if count == max(counts.values()))


def cpu_seconds(operator):
    fields = Path(f"/proc/{operator.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def gaps(operator):
    """How many gaps between two looks for new work ended within each bound, in seconds."""
    name = "goalkeeper_scheduler_gap_seconds_bucket"
    return {float(sample.labels["le"]): sample.value for sample in samples(operator) if sample.name == name}


def report_gaps(report, when, before, after):
    counts = {bound: count - before.get(bound, 0) for bound, count in after.items()}
    total = max(counts.values())
    report.add(f"Scheduler gaps within 5 ms, {when}", 100 * counts[0.005] / total, "%")
    longest = min(bound for bound, count in counts.items() if count == total)
    report.add(f"Longest scheduler gap, {when}, at most", 1000 * longest, "ms")
