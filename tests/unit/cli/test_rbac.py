import pytest
import yaml

from goalkeeper.manifests.targets import resulting_names
from tests.support.commands import as_yaml, goalkeeper, json_from
from tests.support.manifests import goal, keeps, manifest, query, task, task_handler, transition

PODS = query(kind="Pod")
NODES = query(kind="Node")
WIDGET = query("w", kind="Policy", apiVersion="x.io/v1")
SECRET_HEADER = {"url": "http://a", "headers": [{"name": "a", "secretKeyRef": {"name": "s", "key": "k"}}]}


def acting(observe=None, *, namespace="ns", forEach=None, **action):
    steps = [transition("do", **action)] if action else []
    return goal("g", namespace, serviceAccountName="sa", observe=observe, forEach=forEach, transitions=steps)


def handling(observe=None, **action):
    return task_handler("h", "ns", transition("do", **action), serviceAccountName="sa", observe=observe)


def granted(*objects, flags=()):
    """Each right as "namespace verb resource [name]", and the warnings."""
    result = goalkeeper("rbac", "-f", "-", *flags, stdin=as_yaml(*objects))
    rights = {
        f"{role['metadata'].get('namespace', '*')} {verb} {rule['resources'][0]} {name}".strip()
        for role in yaml.safe_load_all(result.stdout)
        for rule in role.get("rules", ())
        for verb in rule["verbs"]
        for name in rule.get("resourceNames", [""])
    }
    return rights, result.stderr


EXACT = {
    "named": (acting({"a": query("m")}, hold={"target": "a"}), {"ns get configmaps m", "ns patch configmaps m"}),
    "only the target is written": (
        acting({"a": query("m"), "b": PODS}, delete={"target": "b"}),
        {"ns get configmaps m", "ns list pods", "ns delete pods"},
    ),
    "a subresource": (
        acting({"a": query("p", kind="Pod")}, patch={"target": "a", "subresource": "status", "set": {"status.a": 1}}),
        {"ns get pods p", "ns patch pods/status p"},
    ),
    "another namespace": (acting({"a": query("m", namespace="far")}), {"far get configmaps m"}),
    "a Namespace is authorised in itself": (
        acting({"a": query("shop", kind="Namespace")}, namespace=None, hold={"target": "a"}),
        {"shop get namespaces shop", "shop patch namespaces shop"},
    ),
    "an absent Namespace can hold no Role": (
        acting({"a": query("shop", kind="Namespace", optional=True)}),
        {"* get namespaces shop"},
    ),
    "a Goal reads Nodes": (acting({"a": NODES}), {"* list nodes"}),
    "eviction of a filtered list": (
        acting(
            {"pods": PODS},
            namespace=None,
            forEach=NODES,
            delete={"target": "pods.filter(p, p.spec.nodeName == item.metadata.name)", "evict": True},
        ),
        {"* list nodes", "* list pods", "* create pods/eviction"},
    ),
    "a computed name covers a written one": (
        acting({"a": query("m"), "b": query("${a.data.next}")}),
        {"ns get configmaps"},
    ),
    "apply": (
        acting(apply={"object": manifest("v1", "Service", "s")}),
        {"ns create services s", "ns patch services s"},
    ),
    "job": (acting(job={"spec": {}}), {"ns create jobs"}),
    "a ClusterGoal's job": (acting(namespace=None, job={"spec": {}}), {"goalkeeper-system create jobs"}),
    "task": (acting(task={"type": "t"}), {"ns create tasks"}),
    "header": (acting(http=SECRET_HEADER), {"ns get secrets s"}),
    "wait": (acting(wait={"duration": "1s"}), set()),
    "a handler writes only at home": (
        handling(apply={"object": manifest("v1", "Service", "${data.name}", "${data.namespace}")}),
        {"ns create services", "ns patch services"},
    ),
}


@pytest.mark.parametrize(("policy", "rights"), EXACT.values(), ids=EXACT)
def test_exactly_what_is_needed(policy, rights):
    assert granted(policy) == (rights, "")


GAPS = {
    "known only at run time": (acting({"a": query(namespaceSelector={})}), {"* list configmaps"}),
    "kind is computed": (acting({"a": query(kind="${string(now)}")}), set()),
    "Secret's name is computed": (
        handling(
            http={"url": "http://a", "headers": [{"name": "a", "secretKeyRef": {"name": "${data.s}", "key": "k"}}]}
        ),
        set(),
    ),
    "only a ClusterGoal may write": (acting({"a": NODES}, hold={"target": "a"}), {"* list nodes"}),
    "only in its own namespace": (handling(apply={"object": manifest("v1", "Service", "s", "far")}), set()),
    "add its CRD": (acting({"a": WIDGET}), {"ns get policies w"}),
    "every Pod that names no account": (keeps("g", "ns", "m", {}), {"ns get configmaps m", "ns patch configmaps m"}),
    "granted on each": (
        acting({"a": query(), "b": PODS}, hold={"target": "a + b"}),
        {"ns list pods", "ns patch pods", "ns list configmaps", "ns patch configmaps"},
    ),
}


@pytest.mark.parametrize("words", GAPS)
def test_it_says_what_it_cannot_derive(words):
    policy, expected = GAPS[words]
    rights, warnings = granted(policy)
    assert rights == expected
    assert words in warnings


def test_a_crd_among_the_files_gives_resource_and_scope():
    spec = {"group": "x.io", "names": {"kind": "Policy", "plural": "policen"}, "scope": "Cluster"}
    crd = manifest("apiextensions.k8s.io/v1", "CustomResourceDefinition", "policen.x.io", spec=spec)
    assert granted(acting({"a": WIDGET}), crd) == ({"* get policen w"}, "")


def test_a_cluster_goals_account_lives_with_the_operator():
    stdin = as_yaml(acting({"a": NODES}, namespace=None))
    account, role, binding = json_from("rbac", "-f", "-", "--operator-namespace", "ops", stdin=stdin)["items"]
    assert account["metadata"] == {"name": "sa", "namespace": "ops"}
    assert binding["subjects"] == [{"kind": "ServiceAccount", "name": "sa", "namespace": "ops"}]
    assert binding["roleRef"]["name"] == role["metadata"]["name"] == "goalkeeper:clustergoal:g"


@pytest.mark.parametrize(
    ("obj", "words"), [(goal("g", "ns", when="1 +"), "spec.when"), (task("t", "ns", "h"), "hold no Goal")]
)
def test_bad_input_prints_no_manifests(obj, words):
    result = goalkeeper("rbac", "-f", "-", stdin=as_yaml(obj), code=1)
    assert result.stdout == ""
    assert words in result.stderr


@pytest.mark.parametrize(
    ("source", "names"),
    [
        ("a", "a"),
        ("[a, b]", "a b"),
        ("a.filter(x, x.b == c.d && b.exists(y, y == ')'))", "a"),
        ("a[size(b) - c.n]", "a"),
        ("a.b", "a"),
        ("c.?x.orValue(0) > 0 ? a : b", "a b"),
        ("c.x ? a : b.x ? [] : a", "a"),
        ("a.sortBy(x, b.n).slice(0, c.n) // b", "a"),
        ("a.map(x, b)", "a b"),
        ("a[?0].orValue(b)", "a b"),
        ("'b' == r'\\' ? a : c", "a c"),
    ],
)
def test_which_variables_a_target_can_give(source, names):
    assert resulting_names(source) & {"a", "b", "c"} == set(names.split())


def test_the_secret_of_a_url_is_granted():
    http = {"urlFrom": {"secretKeyRef": {"name": "hook", "key": "url"}}}
    assert granted(acting(http=http)) == ({"ns get secrets hook"}, "")


def test_an_external_handler_gets_the_rights_of_a_worker_process():
    rights, _ = granted(task_handler("h", "ns", external=True, serviceAccountName="sa"))
    watching = {f"ns {verb} {resource}" for verb in ("list", "watch") for resource in ("tasks", "taskhandlers")}
    assert rights == {*watching, "ns patch tasks/status", "ns update tasks/status"}


EAST = manifest(
    "goalkeeper.dev/v1alpha1",
    "RemoteCluster",
    "east",
    "ns",
    spec={"kubeconfigSecretRef": {"name": "east-kubeconfig"}, "serviceAccountName": "reader"},
)
HEARTBEAT = "* get namespaces kube-system"
REMOTE = {
    "a patch": (
        acting({"a": query("m", cluster="east"), "b": query("w", cluster="west")}, hold={"target": "a"}),
        {"ns use remoteclusters east", "ns use remoteclusters west"},
        {"ns get configmaps m", "ns patch configmaps m", "ns list configmaps", "ns watch configmaps"},
    ),
    "an apply": (
        acting({"a": query("m")}, apply={"cluster": "east", "object": manifest("v1", "Service", "s")}),
        {"ns use remoteclusters east", "ns get configmaps m"},
        {"ns create services s", "ns patch services s", "ns list services", "ns watch services"},
    ),
    "a job in a computed cluster": (
        acting({"a": query("m")}, job={"cluster": "${a.data.where}", "spec": {}}),
        {"ns use remoteclusters", "ns get configmaps m"},
        {"ns create jobs", "ns list jobs", "ns watch jobs"},
    ),
    "namespaces by their labels": (
        acting({"a": query(kind="Pod", cluster="east", namespaceSelector={})}, namespace=None),
        {"goalkeeper-system use remoteclusters east"},
        {"* list pods", "* watch pods", "* list namespaces", "* watch namespaces"},
    ),
}


@pytest.mark.parametrize("case", REMOTE)
def test_rights_in_another_cluster_go_to_its_account_alone(case):
    policy, at_home, in_east = REMOTE[case]
    assert granted(policy, EAST) == ({*at_home, "ns get secrets east-kubeconfig"}, "")
    assert granted(policy, flags=["--cluster=east"]) == ({*in_east, HEARTBEAT}, "")


def test_a_remote_cluster_that_no_goal_uses_needs_only_its_heartbeat():
    account, role, binding = json_from("rbac", "-f", "-", "--cluster=east", stdin=as_yaml(EAST))["items"]
    assert binding["subjects"] == [{"kind": "ServiceAccount", **account["metadata"]}]
    assert account["metadata"] == {"name": "goalkeeper-east", "namespace": "ns"}
    assert role["rules"][0]["resourceNames"] == ["kube-system"]
    assert "named west" in goalkeeper("rbac", "-f", "-", "--cluster=west", stdin=as_yaml(EAST), code=1).stderr
