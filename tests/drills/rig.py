"""A sandbox with the scene, a fault proxy and real operator processes, and the verdict on what they did."""

import json
import resource
import shutil
import sys
import tempfile
import time
from collections import Counter
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from unittest.mock import patch
from urllib.parse import urlsplit

from urllib3.exceptions import HTTPError

from goalkeeper.journal.replay import replay
from goalkeeper.sandbox.control_plane import ControlPlane
from tests.drills import checker, evidence, scene
from tests.drills.checker import Violation
from tests.drills.scene import ACCOUNT, NAMESPACE
from tests.support import first_release, operators, regions
from tests.support.api import ApiError
from tests.support.cluster import OPERATOR_USER, Cluster, account_user
from tests.support.proxy import FaultProxy
from tests.support.receiver import Receiver
from tests.support.waiting import eventually

DUELS, MACHINES = 3, 5
PATIENCE = 180.0
_SABOTEUR = Path(__file__).with_name("sabotage.py")
_FLAGS = ("--task-lease", "4s", "--workers", 4, "--batch-size", 2)


@contextmanager
def _audited_cluster():
    plane = ControlPlane(admins=("admin", OPERATOR_USER))
    (plane.folder / "audit-policy.json").write_text(json.dumps(evidence.AUDIT_POLICY))
    plane.apiserver_flags += [
        "--audit-policy-file=audit-policy.json",
        "--audit-log-path=audit.log",
        "--audit-log-maxsize=100000",
        "--etcd-compaction-interval=2s",
    ]
    with plane:
        cluster = Cluster(plane)
        cluster.apply(scene.namespace())
        cluster.grant(NAMESPACE, ACCOUNT)
        yield cluster


@contextmanager
def start_rig(*, with_east=False):
    with ExitStack() as stack:
        cluster = stack.enter_context(_audited_cluster())
        cluster.plane.install_goalkeeper()
        proxy, receiver = stack.enter_context(FaultProxy(cluster)), stack.enter_context(Receiver())
        receiver.respond = lambda call: (200, call.json)
        east = east_proxy = None
        if with_east:
            east = stack.enter_context(_audited_cluster())
            east_proxy = stack.enter_context(FaultProxy(east))
            _join(cluster, east, east_proxy)
        rig = Rig(cluster, proxy, receiver, east, east_proxy, stack.enter_context(operators.Operators(cluster)))
        try:
            yield rig
        except Exception:
            rig.keep_evidence()
            raise


def _join(home, east, proxy):
    east.grant(NAMESPACE, ACCOUNT, regions.KUBE_SYSTEM, within="kube-system")
    east.apply(scene.duel_target(scene.REMOTE_DUEL))
    text = regions.kubeconfig(proxy.url, east.ca_file, token=east.token_for(NAMESPACE, ACCOUNT))
    remote = regions.remote_cluster("east", serviceAccountName=ACCOUNT)
    home.apply(regions.kubeconfig_secret("east", text), remote, namespace=NAMESPACE)
    home.apply(scene.guard(scene.REMOTE_DUEL), scene.rival(scene.REMOTE_DUEL))


class Rig:
    def __init__(self, cluster, proxy, receiver, east, east_proxy, starter):
        self.cluster, self.proxy, self.receiver = cluster, proxy, receiver
        self.east, self.east_proxy = east, east_proxy
        self.tally = Counter()  # of what was done, for the report
        self.undone = []  # the spans of time that restores of etcd have taken back
        self._starter = starter
        self._killed = set()
        self._journals = cluster.plane.folder / "journals"
        self._journals.mkdir()
        self._journal_of = {}

    def start(self, *, leader_elect=False, sabotage=None):
        """Does not wait until it is ready."""
        journal = self._journals / f"{len(self._starter.started):03}"
        hosts = [self.receiver.host, *([urlsplit(self.east_proxy.url).netloc] if self.east else [])]
        flags = (*_FLAGS, "--journal", journal, *(word for host in hosts for word in ("--allow-http-host", host)))
        command = (sys.executable, "-P", _SABOTEUR, sabotage) if sabotage else operators.COMMAND
        with patch.object(operators, "COMMAND", command):
            operator = self._starter(*flags, leader_elect=leader_elect, kubeconfig=self.proxy.kubeconfig, wait=False)
        self._journal_of[operator] = journal
        return operator

    def start_first_release(self):
        release = first_release.unpack(self.cluster.plane.folder / "first-release")
        return self._starter(*_FLAGS, leader_elect=True, kubeconfig=self.proxy.kubeconfig, env=release)

    @contextmanager
    def full_disk(self, operator):
        """The kernel refuses to let the journal grow. A limit on file size does that without the right to mount."""
        size = max(self._journal_of[operator].stat().st_size, len(operator.log) + 2**16)  # its log must go on
        before = resource.prlimit(operator.process.pid, resource.RLIMIT_FSIZE)
        resource.prlimit(operator.process.pid, resource.RLIMIT_FSIZE, (size, before[1]))
        yield
        resource.prlimit(operator.process.pid, resource.RLIMIT_FSIZE, before)

    def kill(self, operator):
        if operator.process.poll() is None:
            self._killed.add(operator)
        operator.kill()

    def wait_until(self, probe):
        def patiently():
            with suppress(ApiError, HTTPError):  # a restarted server or operator may still be starting
                return probe()

        return eventually(patiently, timeout=PATIENCE, interval=0.1)

    def wait_for_work(self, operator, writes=1):
        operator.wait_until_ready(timeout=PATIENCE)
        enough = operator.metric("goalkeeper_writes_total") + writes
        self.wait_until(lambda: operator.metric("goalkeeper_writes_total") >= enough)

    def changes(self):
        to_wall = time.time() - time.monotonic()
        calls = [evidence.call(each.at + to_wall, each.headers, each.json) for each in self.receiver.calls]
        changes = [*evidence.read_audit_log(self.cluster.plane.folder / "audit.log"), *calls]
        return [each for each in changes if not any(start < each.at < end for start, end in self.undone)]

    def objects(self):
        kinds = ("Goal", "Task", "ConfigMap", "Job", "Intervention", "Incident")
        found = [{**each, "kind": kind} for kind in kinds for each in self.cluster.list(kind, NAMESPACE)]
        return (
            found + [{**each, "kind": "ConfigMap"} for each in self.east.list("ConfigMap", NAMESPACE)]
            if self.east
            else found
        )

    def verdict(self, meanwhile=lambda: None):
        """Waits for the scene to settle, stops the operators, and returns every violation."""
        deadline = time.monotonic() + PATIENCE
        while time.monotonic() < deadline:
            meanwhile()
            objects = self.objects()
            if not [*checker.unsettled(objects), *checker.lost_tasks([], objects)]:
                break
            time.sleep(1)
        violations = list(self._crashes())
        for operator in self._starter.started:
            self.kill(operator)
        changes = self.changes() + [evidence.found(each) for each in objects if each["kind"] in ("Job", "Intervention")]
        self._count(changes, objects)
        if self.east:
            there = evidence.read_audit_log(self.east.plane.folder / "audit.log", account_user(NAMESPACE, ACCOUNT))
            self.tally["writes in the other cluster"] = sum(
                bool(each.by_operator and each.stored) for each in there if each.name
            )
            violations += checker.check_history(there)
        violations = [*checker.check(changes, objects), *violations, *self._replays()]
        if violations:
            self.keep_evidence()
        return violations

    def keep_evidence(self):
        """Copies the logs and journals out of the sandbox. They are named by the number of their process."""
        folder = Path(tempfile.mkdtemp(prefix="goalkeeper-drill-"))
        shutil.copytree(self._journals, folder, dirs_exist_ok=True)
        for number, operator in enumerate(self._starter.started):
            (folder / f"{number:03}.log").write_text(operator.log)
        for name, cluster in {"audit.log": self.cluster, "audit-east.log": self.east}.items():
            if cluster:
                shutil.copy(cluster.plane.folder / "audit.log", folder / name)
        print(f"The logs and journals are in {folder}")

    def _count(self, changes, objects):
        kinds = Counter(each["kind"] for each in objects)
        self.tally["writes on targets"] = sum(bool(each.account and each.stored) for each in changes)
        self.tally["reverts"] = sum(bool(each.stored) and "/revert-" in each.manager for each in changes)
        self.tally["calls"] = sum(bool(each.sent) for each in changes)
        self.tally["deletions"] = sum(bool(each.account and each.deleted) for each in changes)
        self.tally["Interventions"] = len({each.name for each in changes if each.resource == "interventions"})
        self.tally["approved runs"] = sum(
            each["kind"] == "Task" and "gated-" in each["metadata"]["name"] for each in objects
        )
        self.tally.update({"Tasks": kinds["Task"], "Jobs": kinds["Job"], "Incidents kept": kinds["Incident"]})

    def _crashes(self):
        for operator in self._starter.started:
            has_exited = operator.process.poll() not in (None, 0) and operator not in self._killed
            if has_exited or "Traceback" in operator.log or "internal error" in operator.log:
                before, marker, after = operator.log.partition("Traceback")
                yield Violation("crashes", before[-1000:] + marker + after[:3000])

    def _replays(self):
        for path in sorted(self._journals.iterdir()):
            if path.suffix != ".new":  # not yet a journal: its process was killed while it wrote the header
                outcome = replay(path)
                self.tally["journals replayed"] += 1
                self.tally["decisions replayed"] += outcome.decisions
                if outcome.difference:
                    yield Violation("journal", f"{path.name}: {outcome.difference}")
