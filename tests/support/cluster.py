"""The sandbox as tests use it: `with start_cluster() as cluster: ...`."""

import json
import os
import secrets
import signal
import subprocess
import sysconfig
from contextlib import contextmanager, suppress

from goalkeeper.sandbox.control_plane import HOUSEKEEPING, OPERATOR_NAMESPACE, ControlPlane
from tests.support import audit
from tests.support.api import Api, ApiError
from tests.support.manifests import RBAC_VERSION, manifest, rule
from tests.support.waiting import eventually

OPERATOR_USER = "goalkeeper-operator"


@contextmanager
def start_cluster(*, audit_log=True, install=True, **options):
    """`install=False` leaves out the CRDs and the operator's namespace. Other options go to ControlPlane."""
    plane = ControlPlane(admins=("admin", OPERATOR_USER), **options)
    if audit_log:
        (plane.folder / "audit-policy.json").write_text(json.dumps(audit.POLICY))
        plane.apiserver_flags += [
            "--audit-policy-file=audit-policy.json",
            "--audit-log-path=audit.log",
            "--audit-log-maxsize=100000",  # megabytes: marks are offsets, so it must never rotate
        ]
    with plane:
        if install:
            plane.install_goalkeeper()
        yield Cluster(plane)


def account_user(namespace, account="default"):
    return f"system:serviceaccount:{namespace}:{account}"


class Cluster(Api):
    """An administrator's client, and control over the servers."""

    def __init__(self, plane):
        super().__init__(plane.url, plane.ca_file, plane.token)
        self.plane = plane
        self.kubeconfig = plane.kubeconfig
        self.operator_token = plane.tokens[OPERATOR_USER]
        self._grants = []

    def run(self, *command, stdin="", check=True, kubeconfig=None):
        """Runs a program with the sandbox's KUBECONFIG, and its kubectl and helm on the PATH."""
        env = self.plane.environment() | {"KUBECONFIG": str(kubeconfig or self.kubeconfig)}
        env["PATH"] += os.pathsep + sysconfig.get_path("scripts")  # for `kubectl goalkeeper`
        done = subprocess.run(list(map(str, command)), env=env, input=stdin, capture_output=True, text=True)
        assert not (check and done.returncode), f"{' '.join(done.args)} failed:\n{done.stdout}{done.stderr}"
        return done

    def kubectl(self, *arguments, **options):
        return self.run("kubectl", *arguments, **options)

    def helm(self, *arguments, **options):
        return self.run("helm", *arguments, **options)

    def new_namespace(self, prefix="test", *, labels=None, grant=True):
        """A fresh namespace. With `grant`, its default service account may do anything inside it."""
        name = f"{prefix}-{secrets.token_hex(3)}"
        self.create(manifest("v1", "Namespace", name, labels=labels))
        if grant:
            self.grant(name)
        return name

    def grant(self, namespace, account="default", *rules, within=None, cluster_wide=False):
        """Gives a service account `rules` (default: everything) in `within` (default: its namespace) or everywhere."""
        scope = None if cluster_wide else within or namespace
        kind = "ClusterRole" if cluster_wide else "Role"
        name = f"grant-{secrets.token_hex(4)}"
        rules = list(rules) or [rule()]
        role = {"apiGroup": "rbac.authorization.k8s.io", "kind": kind, "name": name}
        subjects = [{"kind": "ServiceAccount", "name": account, "namespace": namespace}]
        self.create(manifest(RBAC_VERSION, kind, name, scope, rules=rules))
        self.create(manifest(RBAC_VERSION, f"{kind}Binding", name, scope, roleRef=role, subjects=subjects))
        grant = (f"{kind}Binding", name, scope)
        self._grants.append(grant)
        resource, _, subresource = rules[0]["resources"][0].partition("/")
        sample = {"verb": rules[0]["verbs"][0], "group": rules[0]["apiGroups"][0], "resource": resource}
        sample |= {"subresource": subresource, "name": rules[0].get("resourceNames", [""])[0], "namespace": scope}
        eventually(lambda: self.allows(account_user(namespace, account), **sample))
        return grant

    def revoke(self, grant):
        self.delete(*grant)

    def allows(self, user, **attributes):
        """Asks the API server; attributes are verb, group, resource, subresource, namespace and name."""
        spec = {"user": user, "groups": ["system:authenticated"], "resourceAttributes": attributes}
        review = self.request("POST", "/apis/authorization.k8s.io/v1/subjectaccessreviews", {"spec": spec})
        return review["status"]["allowed"]

    def token_for(self, namespace, account="default"):
        """A real token of the service account, which is created if need be."""
        self.apply(manifest("v1", "ServiceAccount", account, namespace))
        path = self.path("ServiceAccount", account, namespace, "token")
        return self.request("POST", path, {"spec": {"expirationSeconds": 86400}})["status"]["token"]

    def kubeconfig_for(self, namespace, account="default", **options):
        return self.plane.write_kubeconfig(self.token_for(namespace, account), **options)

    def client_for(self, namespace, account="default"):
        return Api(self.url, self.ca_file, self.token_for(namespace, account))

    def mark(self):
        """The present end of the audit log, to pass as `since`."""
        return (self.plane.folder / "audit.log").stat().st_size

    def audit(self, since=0, **fields):
        """Requests whose fields (see audit.Request) have these values. An entry can trail its answer by a moment."""
        self.request("GET", "/version")
        requests = audit.read_requests(self.plane.folder / "audit.log", since)
        return [each for each in requests if all(getattr(each, name) == value for name, value in fields.items())]

    def writes(self, since=0, *, user=OPERATOR_USER, **fields):
        """The operator's writes, refused ones too, without Lease renewals and access reviews."""
        return [
            each
            for each in self.audit(since, user=user, **fields)
            if each.verb in audit.WRITE_VERBS and not each.resource.endswith(("leases", "reviews"))
        ]

    def repairs(self, since=0, **fields):
        """The operator's writes on behalf of a service account that took effect."""
        return [each for each in audit.stored(self.writes(since, **fields)) if each.impersonated]

    @contextmanager
    def apiserver_down(self):
        self.plane.kill("kube-apiserver")
        try:
            yield
        finally:
            self._pool.clear()
            self.plane.start_apiserver()
            self.plane.wait_until_ready()

    @contextmanager
    def etcd_down(self):
        self.plane.kill("etcd")
        try:
            yield
        finally:
            self.plane.start_etcd()
            eventually(self._reaches_etcd)

    @contextmanager
    def etcd_frozen(self):
        """Requests reach etcd's socket meanwhile, and wait there."""
        etcd = self.plane._running["etcd"]
        etcd.send_signal(signal.SIGSTOP)
        try:
            yield
        finally:
            etcd.send_signal(signal.SIGCONT)

    def _reaches_etcd(self):
        # /readyz repeats its last answer for a while, and each resource has its own connection to etcd.
        with suppress(ApiError):
            return self.get("Namespace", "default")

    def restart_apiserver(self):
        with self.apiserver_down():
            pass

    def restart_etcd(self):
        with self.etcd_down():
            pass

    @contextmanager
    def controllers(self, *names):
        """Runs kube-controller-manager: by default namespace deletion, garbage collection and role aggregation."""
        self.plane.start_controllers(names or HOUSEKEEPING)
        try:
            yield
        finally:
            self.plane.kill("kube-controller-manager")

    def reset(self):
        """Removes what would reach into the next test: Goalkeeper's objects and state, the Lease, and grants."""
        for kind in ("Goal", "Task", "TaskHandler", "Probe", "Intervention", "Incident", "RemoteCluster"):
            for namespace in {each["metadata"]["namespace"] for each in self.list(kind)}:
                self.delete_all(kind, namespace)
        self.delete_all("ClusterGoal")
        self.delete_all("Lease", OPERATOR_NAMESPACE)
        self.delete_all("ConfigMap", OPERATOR_NAMESPACE, labels="goalkeeper.dev/state")
        while self._grants:
            self.revoke(self._grants.pop())
