"""Worker processes: Tasks a second against a bare client, claims lost to conflicts, and the time to start.

The bare client has the worker's account, so both pass RBAC and flow control, and neither stores a result. The two are
compared twice: sharing all cores with the control plane, and kept apart from it, as they are in a real cluster.
"""

import asyncio
import statistics
import sys
import time

import orjson
from prometheus_client.parser import text_string_to_metric_families

from tests.benchmarks.queueing import backlog, bare_client, drain, numbers
from tests.benchmarks.rig import cpu_seconds, fresh_rig
from tests.benchmarks.wire import CONFIG_MAPS, NAMESPACE, TASKS, Wire
from tests.support.manifests import config_map, task, task_handler
from tests.support.workers import ACCOUNT, Workers

COUNT = 1000
SAMPLES = 40
PAUSE = 2.0  # for a worker to list the backlog. The bare client waits too, as cores that have rested can be slower
HANDLER = task_handler("work", NAMESPACE, external=True)


def status_writes(rig, code):
    """By the API server's own count."""
    wanted = {"resource": "tasks", "subresource": "status", "code": code}
    families = text_string_to_metric_families(rig.cluster.request("GET", "/metrics"))
    samples = (sample for family in families for sample in family.samples if sample.name == "apiserver_request_total")
    return sum(sample.value for sample in samples if wanted.items() <= sample.labels.items())


def run_bare(rig, count):
    cluster, names = rig.cluster, backlog(rig, count, "bare")

    async def as_the_worker(_):
        async with Wire(cluster.url, cluster.ca_file, cluster.token_for(NAMESPACE, ACCOUNT)) as wire:
            return await bare_client(wire, names)

    time.sleep(PAUSE)
    rate = rig.run(as_the_worker)
    cluster.delete_all("Task", NAMESPACE)
    return rate


def run_backlog(rig, workers, processes, count):
    """Tasks a second, the share of claims that met a conflict, and the workers' CPU seconds for each Task."""
    backlog(rig, count, "work")
    running = [workers("--workers", 16, app="empty", wait=False) for _ in range(processes)]
    for worker in running:
        worker.wait_until_started()
    time.sleep(PAUSE)
    conflicts, cpu = status_writes(rig, "409"), sum(map(cpu_seconds, running))
    rate, _ = rig.run(drain, HANDLER, count, 0)
    conflicts, cpu = status_writes(rig, "409") - conflicts, sum(map(cpu_seconds, running)) - cpu
    for worker in running:
        worker.stop()
    rig.cluster.delete_all("Task", NAMESPACE)
    rig.cluster.delete_all("TaskHandler", NAMESPACE)
    return rate, conflicts / (count + conflicts), cpu / count


async def starts_and_reflexes(wire, samples):
    """Median seconds from sending a write until a function starts, and until the reflex's write is seen."""
    starts, reflexes = [], []
    async with (
        wire.watch(TASKS, fieldSelector="status.phase=Completed") as completed,
        wire.watch(CONFIG_MAPS, fieldSelector="metadata.name=reflex") as answered,
    ):
        for _ in range(samples):
            await asyncio.sleep(0.05)
            sent_at = time.monotonic()
            await wire.send("POST", TASKS, task(f"task-{next(numbers)}", NAMESPACE, "work"))
            starts.append(orjson.loads(await completed.readline())["object"]["status"]["result"]["began"] - sent_at)
            await asyncio.sleep(0.05)
            sent_at = time.monotonic()
            await wire.set("signal", next(numbers))
            await answered.readline()
            reflexes.append(time.monotonic() - sent_at)
    return statistics.median(starts), statistics.median(reflexes)


def run_idle(rig, workers, samples):
    rig.cluster.create(HANDLER)
    worker = workers(app="single")
    with rig.baseline("reflex"):
        time.sleep(1)
        figures = rig.run(starts_and_reflexes, samples)
    worker.stop()
    rig.cluster.delete_all("Task", NAMESPACE)
    rig.cluster.delete_all("TaskHandler", NAMESPACE)
    return figures


def measure(report, runs, count=COUNT, samples=SAMPLES):
    with fresh_rig() as rig, Workers(rig.cluster, NAMESPACE) as workers:
        rig.create([config_map(name, NAMESPACE, {"value": ""}) for name in ("signal", "reflex")])
        for run in range(runs):
            print(f"Workers, run {run + 1}", file=sys.stderr)
            bare = run_bare(rig, count)
            one, _, cpu = run_backlog(rig, workers, 1, count)
            report.add("Tasks a second: one worker process", one)
            report.add("Tasks a second: bare client", bare)
            report.add("Tasks a second: one worker process over the bare client", one / bare, at_least=0.8)
            report.add("CPU of the worker process for each Task", 1000 * cpu, "ms")
            with rig.apart_from_control_plane():
                bare, (one, _, _) = run_bare(rig, count), run_backlog(rig, workers, 1, count)
            report.add("Apart from the control plane: one worker process", one)
            report.add("Apart from the control plane: bare client", bare)
            report.add("Apart from the control plane: the one over the other", one / bare, at_least=0.8)
            three, lost, _ = run_backlog(rig, workers, 3, count)
            report.add("Tasks a second: three worker processes", three)
            report.add("Claims lost to conflicts, with three processes", 100 * lost, "%", at_most=10)
            start, reflex = run_idle(rig, workers, samples)
            report.add("Submit to start, when idle", 1000 * start, "ms")
            report.add("Reflex", 1000 * reflex, "ms")
            report.add("Submit to start over the reflex", start / reflex, at_most=3.0)
