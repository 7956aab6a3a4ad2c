"""One change drifts 1,000 `low` Goals, while a `critical` Goal is tripped again and again."""

import asyncio
import itertools
import statistics
import sys
import tempfile
import time
from pathlib import Path

import orjson

from goalkeeper.manifests.writer import dump_yaml
from tests.benchmarks.report import percentile
from tests.benchmarks.rig import cpu_seconds, fresh_rig, gaps, report_gaps, settle
from tests.benchmarks.wire import CONFIG_MAPS, INCIDENTS, NAMESPACE, count_lines, each_of
from tests.benchmarks.wire import GOALS as GOALS_PATH
from tests.support.manifests import config_map, goal, query, set_data
from tests.support.processes import COMMAND

GOALS = 1000
STORMS_A_RUN = 3
TRIP_INTERVAL = 0.1
WHOLE = "Storm until every status is written too"
DIFFERS = "source.data.value != target.data.value"  # so that each repair opens and closes an Incident

values = itertools.count(1)


def follower(name, source, priority, *, role="target", revert=False, limits=None):
    """A ConfigMap, and a Goal that keeps its value equal to that of `source`."""
    observe = {"source": query(source), "target": query(name)}
    transitions = [set_data("target", {"value": "${source.data.value}"}, revert=revert)]
    yield config_map(name, NAMESPACE, {"value": "0"}, labels={"role": role})
    yield goal(
        name,
        NAMESPACE,
        priority=priority,
        observe=observe,
        transitions=transitions,
        limits=limits or {"maxRuns": 10**6},
    )


def signals():
    yield config_map("zone", NAMESPACE, {"value": "0"})
    yield from (config_map(name, NAMESPACE, {"value": "0"}, labels={"role": "timed"}) for name in ("signal", "reflex"))
    yield from follower("critical", "signal", "critical", role="timed")


def low_goals(start, stop):
    return (each for index in range(start, stop) for each in follower(f"low-{index}", "zone", "low"))


async def drift_all(wire, count):
    """The seconds from the change until the last target has been repaired."""
    async with wire.watch(CONFIG_MAPS, labelSelector="role=target") as lines:
        began = time.monotonic()
        await wire.set("zone", next(values))
        await count_lines(lines, count)
        return time.monotonic() - began


async def trip_during(wire, responders, work):
    """Trips the signal until `work` is done. Gives its result, and each responder's latencies.

    A latency runs from the signal's watch event to that of its repair, on one stream.
    """
    seen = {name: [] for name in ("signal", *responders)}

    async def listen(lines):
        async for line in lines:
            at, obj = time.monotonic(), orjson.loads(line)["object"]
            seen.get(obj["metadata"]["name"], []).append((int(obj["data"]["value"]), at))

    async with wire.watch(CONFIG_MAPS, labelSelector="role=timed") as lines:
        listener = asyncio.create_task(listen(lines))
        working, last = asyncio.create_task(work), 0
        while not (await asyncio.wait([working], timeout=TRIP_INTERVAL))[0]:
            await wire.set("signal", last := next(values))
        while not all(events and events[-1][0] == last for events in seen.values()):
            await asyncio.sleep(0.02)
        listener.cancel()
    trips = seen.pop("signal")
    return working.result(), {
        name: [next(at for value, at in events if value >= trip) - tripped_at for trip, tripped_at in trips]
        for name, events in seen.items()
    }


async def storm(wire, responders):
    return await trip_during(wire, responders, drift_all(wire, GOALS))


async def until_last_status(wire, operator):
    """The seconds from the change until the last status of a low Goal has been written, with trips as in a storm."""
    times = []

    async def listen(lines):
        async for line in lines:
            if b'"name":"low-' in line:
                times.append(time.monotonic())

    async with wire.watch(GOALS_PATH) as lines:
        listener = asyncio.create_task(listen(lines))
        began = time.monotonic()
        await storm(wire, ["reflex", "critical"])
        await asyncio.to_thread(settle, operator)
        listener.cancel()
    return times[-1] - began


async def set_when(wire, when):
    names = ["critical", *(f"low-{index}" for index in range(GOALS))]
    await each_of(names, lambda name: wire.patch(f"{GOALS_PATH}/{name}", {"spec": {"when": when}}))


def storms(rig, responders, count, between=lambda: time.sleep(0.5)):
    """The median duration, and all latencies."""
    durations, latencies = [], {name: [] for name in responders}
    for _ in range(count):
        duration, more = rig.run(storm, responders)
        durations.append(duration)
        for name in responders:
            latencies[name] += more[name]
        between()
    return statistics.median(durations), latencies


def time_plan(rig, count):
    """The whole command, start-up included, on files in which every low Goal has drifted."""
    objects = [config_map("zone", NAMESPACE, {"value": "1"}), *low_goals(0, count)]
    with tempfile.TemporaryDirectory() as folder:
        file = Path(folder, "storm.yaml")
        file.write_text("---\n".join(map(dump_yaml, objects)))
        began = time.monotonic()
        planned = rig.cluster.run(*COMMAND, "plan", "-f", file, "-o", "json").stdout
        elapsed = time.monotonic() - began
    assert len(orjson.loads(planned)["writes"]) == count
    return elapsed


def report_latency(report, name, latencies, reflex=None, **targets):
    for label, percent in (("median", 50), ("99th percentile", 99)):
        report.add(f"Critical repair, {label}: {name}", 1000 * percentile(latencies, percent), "ms")
        if reflex:
            ratio = percentile(latencies, percent) / percentile(reflex, percent)
            report.add(f"Critical repair, {label}: {name} over the reflex", ratio, at_most=targets.get(f"p{percent}"))


def measure(report, runs):
    series = {"Goalkeeper": [], "reflex": [], "with revert": [], "plain kopf": []}
    with fresh_rig() as rig:
        rig.create([*signals(), *low_goals(0, GOALS)])
        for run in range(runs):
            print(f"Storm, run {run + 1}", file=sys.stderr)
            with rig.baseline("reflex"):
                ours = _measure_goalkeeper(rig, report, series)
                with_when = _measure_with_when(rig, report)
                with rig.baseline("bare", GOALS):
                    bare, _ = storms(rig, ["reflex"], STORMS_A_RUN)
                with rig.baseline("plain_kopf", GOALS):
                    time.sleep(2)  # its first listing
                    kopf, latencies = storms(rig, ["reflex", "critical"], 1)
            series["plain kopf"] += latencies["critical"]
            report_latency(report, "plain kopf", latencies["critical"])
            for name, duration in (("Goalkeeper", ours), ("bare client", bare), ("plain kopf", kopf)):
                report.add(f"Repairs a second: {name}", GOALS / duration)
            report.add("Repairs a second: Goalkeeper over the bare client", bare / ours, at_least=1.0)
            report.add("Repairs a second: Goalkeeper with `when` over the bare client", bare / with_when, at_least=1.0)
            report.add(
                "Repairs a second, until every status is written too: over the bare client",
                bare / report.figures[WHOLE][-1],
                at_least=0.75,
            )
            small, large = time_plan(rig, GOALS), time_plan(rig, 10 * GOALS)
            report.add("`plan` of 1,000 Goals", small, "s")
            report.add("`plan` of 1,000 Goals over their live repair", small / ours, at_most=1.0)
            report.add("`plan` of 10,000 Goals over that of 1,000", large / small, at_most=13)
    return series


def _measure_goalkeeper(rig, report, series):
    with rig.operator() as operator:
        before = gaps(operator)
        duration, latencies = storms(rig, ["reflex", "critical"], STORMS_A_RUN, lambda: settle(operator))
        report_gaps(report, "in the storm", before, gaps(operator))
        report_latency(report, "Goalkeeper", latencies["critical"], latencies["reflex"], p50=2.0, p99=3.0)
        report_latency(report, "reflex", latencies["reflex"])
        series["Goalkeeper"] += latencies["critical"]
        series["reflex"] += latencies["reflex"]

        wholes = [rig.run(until_last_status, operator) for _ in range(STORMS_A_RUN)]
        report.add(WHOLE, statistics.median(wholes), "s")

        _replace_critical_goal(rig, operator, revert=True)
        _, latencies = storms(rig, ["reflex", "critical"], STORMS_A_RUN, lambda: settle(operator))
        name = "Goalkeeper with `revert`"
        report_latency(report, name, latencies["critical"], latencies["reflex"], p50=2.5, p99=3.0)
        series["with revert"] += latencies["critical"]

        # An exact count of runs makes every repair wait for a save, as the first of an activation always does.
        _replace_critical_goal(rig, operator, revert=True, limits={"maxRuns": 100, "per": "1s"})
        _, latencies = storms(rig, ["reflex", "critical"], STORMS_A_RUN, lambda: settle(operator))
        report_latency(report, "Goalkeeper with a save first", latencies["critical"], latencies["reflex"])
        _replace_critical_goal(rig, operator, revert=False)
    return duration


def _measure_with_when(rig, report):
    rig.run(set_when, DIFFERS)
    with rig.operator() as operator:
        duration, latencies = storms(rig, ["reflex", "critical"], STORMS_A_RUN, lambda: settle(operator))
        report_latency(report, "Goalkeeper with `when`", latencies["critical"], latencies["reflex"], p50=2.0, p99=3.0)
    assert len(rig.cluster.list("Incident", NAMESPACE)) >= GOALS * STORMS_A_RUN
    rig.run(lambda wire: wire.send("DELETE", INCIDENTS))
    rig.run(set_when, None)
    return duration


def _replace_critical_goal(rig, operator, **spec):
    _, critical = follower("critical", "signal", "critical", **spec)
    rig.cluster.delete("Goal", "critical", NAMESPACE)
    rig.cluster.create(critical)
    settle(operator)


def cpu_per_repair(rig, operator, count):
    """Seconds, with the status that follows."""
    before = cpu_seconds(operator)
    rig.run(drift_all, count)
    settle(operator)
    return (cpu_seconds(operator) - before) / count
