"""Faults against real operator processes, while the scene churns."""

import itertools
import random
import re
import time
from contextlib import contextmanager, suppress
from typing import NamedTuple

from urllib3.exceptions import HTTPError

from goalkeeper.sandbox.control_plane import OPERATOR_NAMESPACE
from tests.drills import checker, scene
from tests.drills.churn import Churn, FullChurn
from tests.drills.rig import DUELS, MACHINES, PATIENCE, start_rig
from tests.drills.sabotage import SABOTAGES
from tests.support.etcd import restore_snapshot, take_snapshot

RATE = 8
FULL_RATE = 14
_RESTORED = "etcd seems to be restored"
_FULL_LISTING = re.compile(r"/api/v1/(namespaces/drill/)?configmaps\?limit=\d\d+(&.*)?")
_WRITES = {"method": "PATCH|POST", "path": "namespaces/(drill|goalkeeper-system)/(configmaps|tasks)"}


class Size(NamedTuple):
    kills: int  # half of them of an elected leader
    network_faults: int  # of each kind
    restarts: int = 1  # of the API server, and of etcd
    freezes: int = 1
    is_whole: bool = False  # with all that is slow: another cluster, restores, and Leases and silences that run out


SHORT = Size(kills=4, network_faults=1)


def long_form(kills):
    return Size(kills, max(kills // 25, 1), max(kills // 100, 1), max(kills // 100, 1), is_whole=True)


class Drill:
    def __init__(self, rig, seed):
        self.rig, self.proxy, self.tally = rig, rig.proxy, rig.tally
        self.random = random.Random(seed)
        self._network_faults = {
            "429s": lambda: self.proxy.fail(429, times=self.random.randint(3, 12)),
            "500s": lambda: self.proxy.fail(500, times=self.random.randint(3, 12)),
            "delayed writes": lambda: self.proxy.delay(self.random.uniform(0.3, 2), times=6, **_WRITES),
            "delayed answers": lambda: self.proxy.delay_answers(self.random.uniform(0.3, 2), times=6, **_WRITES),
            "lost answers": lambda: self.proxy.lose_answers(times=self.random.randint(3, 12), **_WRITES),
        }
        if rig.east:
            self._network_faults |= {
                "lost answers in the other cluster": lambda: rig.east_proxy.lose_answers(times=3, method="PATCH"),
                "401s in the other cluster": lambda: rig.east_proxy.fail(401, times=self.random.randint(1, 6)),
            }
        aimed = (self._in_a_job, self._in_a_call, self._in_a_deletion, *[self._in_a_save] * 2)
        self._moments = itertools.cycle((*aimed, *[self._at_random] * 5))

    def alone(self, size):
        events = ["kill"] * (size.kills // 2) + list(self._network_faults) * size.network_faults
        self.random.shuffle(events)
        operator = self.rig.start()
        for event in events:
            if event != "kill":
                self._disturb(event)
                continue
            if size.is_whole and self.random.random() < 0.1:
                time.sleep(self.random.uniform(0, 2))
                self.rig.kill(operator)
                self.tally["kills during a start"] += 1
            else:
                self._kill(operator)
            self.tally["kill -9s without an election"] += 1
            operator = self.rig.start()
        self.rig.wait_for_work(operator)
        self.rig.kill(operator)

    def _kill(self, operator):
        self.rig.wait_for_work(operator)
        with next(self._moments)():
            self.rig.kill(operator)

    @contextmanager
    def _at_random(self):
        time.sleep(self.random.uniform(0, 0.8))
        yield

    def _in_a_job(self):
        return self._before_the_answer("Job", method="POST", path="/jobs")

    def _in_a_deletion(self):
        return self._before_the_answer("deletion", method="DELETE", path="/configmaps/scrap-")

    @contextmanager
    def _before_the_answer(self, name, **request):
        with self.proxy.delay_answers(2, **request) as fault:
            self.rig.wait_until(lambda: fault.hits)
            yield
        self.tally[f"kills during a {name}"] += 1

    @contextmanager
    def _in_a_save(self):
        """The write reaches the server at about the time when the next process has read the state."""
        request = {"method": "PATCH|POST", "path": f"namespaces/{OPERATOR_NAMESPACE}/configmaps"}
        fault = self.proxy.delay(self.random.uniform(1, 2.5), times=1, **request)
        self.rig.wait_until(lambda: fault.hits)
        yield
        self.tally["kills during a save"] += 1

    @contextmanager
    def _in_a_call(self):
        receiver = self.rig.receiver
        receiver.answering.clear()
        before = len(receiver.calls)
        self.rig.wait_until(lambda: len(receiver.calls) > before)
        yield
        receiver.answering.set()
        self.tally["kills during a call"] += 1

    def _disturb(self, name):
        """It ends once it has struck often enough, which may be after the next kill."""
        fault = self._network_faults[name]()
        self.rig.wait_until(lambda: fault.hits)
        self.tally[f"bursts of {name}"] += 1

    def elected(self, size):
        pair = self._pair = [self.rig.start(leader_elect=True) for _ in range(2)]
        for operator in pair:
            self.rig.wait_until(lambda operator=operator: operator.answers("/readyz"))
        events = [
            *[self._freeze_leader] * size.freezes,
            *[self._kill_leader] * (size.kills - size.kills // 2),
            *[self._fill_the_disk] * size.restarts,
            *[self._restart_apiserver_after_compaction, self._restart_etcd] * size.restarts,
        ]
        if size.is_whole:
            events += [self._outlast_the_lease, self._restore_etcd] * size.restarts
            events += [self._cut_off_the_east] * size.network_faults * 2
        self._is_whole = size.is_whole
        self.random.shuffle(events)
        # The next restart ends the first silence. The last one is left for the operator to notice, which is slow.
        events = [self._silence_watches, *events, *[self._silence_watches] * size.is_whole]
        for event in events:
            self.rig.wait_for_work(self._leader(), writes=3)
            event()

    def _leader(self):
        return self.rig.wait_until(lambda: next(filter(_leads, self._pair), None))

    def _standby(self, leader):
        return next(each for each in self._pair if each is not leader)

    def _freeze_leader(self):
        leader = self._leader()
        self._standby(leader).wait_until_ready(timeout=PATIENCE)
        leader.freeze()
        self.rig.wait_for_work(self._standby(leader), writes=5)
        leader.thaw()
        self.tally["leader freezes"] += 1

    def _kill_leader(self):
        """The drill then gives up the dead leader's Lease for it, which spares 15 s."""
        leader = self._leader()
        self._standby(leader).wait_until_ready(timeout=PATIENCE)
        holder = self.rig.wait_until(self._lease)["spec"]["holderIdentity"]
        self._kill(leader)
        self.rig.wait_until(lambda: self._free_the_lease_of(holder))
        self._replace(leader)
        self.tally["kill -9s of a leader"] += 1

    def _lease(self):
        return self.rig.cluster.get("Lease", "goalkeeper", OPERATOR_NAMESPACE)

    def _free_the_lease_of(self, holder):
        lease = self._lease()
        body = {"metadata": {"resourceVersion": lease["metadata"]["resourceVersion"]}, "spec": {"holderIdentity": ""}}
        return lease["spec"]["holderIdentity"] != holder or self.rig.cluster.patch(
            "Lease", "goalkeeper", OPERATOR_NAMESPACE, body
        )

    def _outlast_the_lease(self):
        leader = self._leader()
        self.rig.kill(leader)
        self._replace(leader)
        self.tally["leader kills whose Lease ran out"] += 1

    def _replace(self, dead):
        self._pair = [self._standby(dead), self.rig.start(leader_elect=True)]

    def _fill_the_disk(self):
        leader = self._leader()
        with self.rig.full_disk(leader):
            self.rig.wait_until(lambda: leader.metric("goalkeeper_journal_failing"))
            self.rig.wait_for_work(leader, writes=5)
        if self._is_whole:
            self.rig.wait_until(lambda: not leader.metric("goalkeeper_journal_failing"))
        self.tally["full disks"] += 1

    def _restore_etcd(self):
        """The other cluster is out of reach meanwhile: it is not restored, so what was saved there would be lost."""
        for each in self._pair:
            each.wait_until_ready(timeout=PATIENCE)
        noticed = {each: each.log.count(_RESTORED) for each in self._pair}
        with self.rig.east_proxy.refusing():
            taken_at = take_snapshot(self.rig.cluster)
            self.rig.wait_for_work(self._leader(), writes=20)
            restore_snapshot(self.rig.cluster, meanwhile=lambda: self.rig.undone.append((taken_at, time.time())))
            self.rig.wait_until(lambda: all(each.log.count(_RESTORED) > count for each, count in noticed.items()))
        self.tally["restores of etcd"] += 1

    def _cut_off_the_east(self):
        proxy = self.rig.east_proxy
        with self.random.choice((proxy.refusing, proxy.hanging, proxy.one_way))():
            time.sleep(self.random.uniform(0.5, 5))
        self.tally["outages of the other cluster"] += 1

    def _restart_apiserver_after_compaction(self):
        """The watches are kept away while etcd compacts, and the restart empties the server's cache: so a real 410."""
        before = self._listings()
        with self.proxy.outage(watch=True):
            time.sleep(4)
            self.rig.cluster.restart_apiserver()
        self.rig.wait_until(lambda: self._listings() > before)
        self.tally["API server restarts, each with a 410"] += 1

    def _listings(self):
        """A running operator lists a kind again only after a 410. A limit of 1 merely asks for the latest version."""
        return sum(bool(_FULL_LISTING.fullmatch(path)) for _, path in self.proxy.requests)

    def _restart_etcd(self):
        self.rig.cluster.restart_etcd()
        self.tally["etcd restarts"] += 1

    def _silence_watches(self):
        self.tally["silent watches"] += self.rig.wait_until(lambda: self.proxy.silence_watches("/configmaps"))
        time.sleep(2)


def _leads(operator):
    with suppress(HTTPError):  # the other may lead while this one starts
        return operator.metric("goalkeeper_leader") == 1


def run(seed, size):
    """Prints what was done, and returns the violations."""
    with start_rig(with_east=size.is_whole) as rig:
        rig.cluster.apply(
            scene.everything(DUELS, MACHINES), scene.people_and_effects(rig.receiver.url), scene.ballast()
        )
        drill = Drill(rig, seed)
        with FullChurn(rig.cluster, seed, rig.east, duels=DUELS, machines=MACHINES, rate=FULL_RATE) as churn:
            drill.alone(size)
            drill.elected(size)
        for proxy in filter(None, (rig.proxy, rig.east_proxy)):
            proxy.heal()
        shards = rig.wait_until(
            lambda: rig.cluster.list("ConfigMap", OPERATOR_NAMESPACE, labels="goalkeeper.dev/state=shard")
        )
        rig.tally["state shards"] = len(shards)
        rig.wait_until(lambda: churn.calm_down() or True)
        violations = rig.verdict(meanwhile=lambda: churn.end_jobs(failures=0))
    _report(rig)
    return violations + ["the state fitted in one shard, so the drill has shown nothing of several"] * (len(shards) < 2)


def upgrade(seed):
    """The first release leads amid the churn, and hands its Lease to today's operator, as in a rolling update."""
    with start_rig() as rig:
        rig.cluster.apply(scene.everything(DUELS, MACHINES), scene.ballast())
        with Churn(rig.cluster, seed, duels=DUELS, machines=MACHINES, rate=RATE) as churn:
            old = rig.start_first_release()
            rig.wait_for_work(old, writes=scene.BALLAST + 50)
            new = rig.start(leader_elect=True)
            new.wait_until_ready()
            old.stop()
            rig.wait_for_work(new, writes=50)
        churn.calm_down()
        churn.set("load", alarm="clear")
        violations = rig.verdict()
    _report(rig)
    return violations


def _report(rig):
    print(", ".join(f"{count} {name}" for name, count in rig.tally.items() if count))


def race_for_tasks(rig, *, sabotage=None, rounds=3):
    """Two processes that both believe that they lead. Returns what the checker finds in the claims."""
    rig.cluster.apply(scene.receipt_handler())
    pair = [rig.start(sabotage=sabotage) for _ in range(2)]
    for operator in pair:
        operator.wait_until_ready()
    numbers = itertools.count()
    for _ in range(rounds):
        # Each claim waits in the proxy, so both have chosen a Task before either has it.
        with rig.proxy.delay(0.5, method="PATCH", path="tasks/.*/status", times=8):
            rig.cluster.create_many(scene.receipt_task(f"raced-{sabotage}-{next(numbers)}".lower()) for _ in range(4))
            rig.wait_until(lambda: not list(checker.lost_tasks([], rig.objects())))
    for operator in pair:
        rig.kill(operator)
    return checker.check_history(rig.changes())


def _resume_an_incident(rig, sabotage):
    def has_incident(phase):
        return lambda: any(each["status"]["phase"] == phase for each in rig.cluster.list("Incident", scene.NAMESPACE))

    rig.cluster.apply(scene.ballast())
    first = rig.start(sabotage=sabotage)
    rig.wait_until(has_incident("Open"))
    rig.kill(first)
    rig.start(sabotage=sabotage).wait_until_ready()
    rig.cluster.patch("ConfigMap", "load", scene.NAMESPACE, {"data": {"alarm": "clear"}})
    rig.wait_until(has_incident("Closed"))
    return next((each for each in checker.unsettled(rig.objects()) if each.invariant == "incidents"), None)


def catch(name, seed):
    """Runs a sabotaged operator until the checker objects, and returns the objection."""
    invariants = SABOTAGES[name][1]
    with start_rig() as rig:

        def objection():
            return next((each for each in checker.check_history(rig.changes()) if each.invariant in invariants), None)

        if name == "resuming":
            return _resume_an_incident(rig, name)
        if name == "claims":
            race_for_tasks(rig, sabotage=name)
            return objection()
        rig.cluster.apply(scene.everything(DUELS, MACHINES), scene.people_and_effects(rig.receiver.url))
        rig.start(sabotage=name)
        with FullChurn(rig.cluster, seed, duels=DUELS, machines=MACHINES, rate=FULL_RATE):
            return rig.wait_until(objection)
