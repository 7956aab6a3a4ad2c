"""`plan` and `replay` against the live operator."""

import json
import random

import pytest

from tests.support.manifests import config_map, goal, keeps, manifest, query, set_data, task, task_handler, transition
from tests.support.processes import COMMAND
from tests.support.rehearsal import actions_in, compare_plan_with_live

LEVELS = ["critical", "high", "normal", "low", "background"]


def deployment(name, namespace, containers):
    template = {"metadata": {"labels": {"app": name}}, "spec": {"containers": containers}}
    spec = {"selector": {"matchLabels": {"app": name}}, "template": template}
    return manifest("apps/v1", "Deployment", name, namespace, spec=spec)


class Generator:
    """Goals that repair, overrule and set off one another."""

    def __init__(self, seed):
        self.chance = random.Random(seed)
        self.pick = self.chance.choice

    def objects(self, namespace):
        containers = [{"name": name, "image": f"{name}:0", "env": [{"name": "A", "value": "0"}]} for name in "ab"]
        return [
            *(config_map(f"map-{number}", namespace, {"k0": "0"}, labels={"set": "maps"}) for number in range(4)),
            *(config_map(f"junk-{number}", namespace, labels={"set": "junk"}) for number in range(3)),
            *(deployment(f"web-{number}", namespace, containers) for number in range(2)),
        ]

    def goal(self, name, namespace):
        observe = {
            "one": query(f"map-{self.chance.randrange(4)}"),
            "web": query(f"web-{self.chance.randrange(2)}", kind="Deployment", apiVersion="apps/v1"),
            "maps": query(selector={"matchLabels": {"set": "maps"}}),
            "junk": query(selector={"matchLabels": {"set": "junk"}}, optional=True),
        }
        makers = [
            self.set_key,
            self.set_everywhere,
            self.set_container,
            self.apply_container,
            self.apply_map,
            self.tidy,
        ]
        chosen = self.chance.sample(makers, self.chance.randint(1, 3))
        transitions = [transition(make.__name__.replace("_", "-"), **make(name, namespace)) for make in chosen]
        when = self.pick(["true", "true", "true", "'k1' in one.data"])
        return goal(name, namespace, priority=self.pick(LEVELS), observe=observe, when=when, transitions=transitions)

    def set_key(self, name, namespace):
        body = {"data": {f"k{self.chance.randrange(2)}": self.pick("12")}}
        return {"patch": {"target": "one", "body": body, "revert": self.pick([True, False])}}

    def set_everywhere(self, name, namespace):
        return {"patch": {"target": "maps", "body": {"data": {name: "${self.metadata.name}"}}}}

    def set_container(self, name, namespace):
        container = self.pick("abc")
        env = [{"name": self.pick("ABC"), "value": self.pick("12")}]
        containers = [{"name": container, "image": f"{container}:1", "env": env}]
        return {"patch": {"target": "web", "body": {"spec": {"template": {"spec": {"containers": containers}}}}}}

    def apply_container(self, name, namespace):
        containers = [{"name": self.pick("de"), "image": f"side:{self.pick('12')}"}]
        spec = {"template": {"spec": {"containers": containers}}}
        return {"apply": {"object": manifest("apps/v1", "Deployment", "${web.metadata.name}", namespace, spec=spec)}}

    def apply_map(self, name, namespace):
        return {"apply": {"object": config_map(f"made-{self.chance.randrange(2)}", namespace, {name: "here"})}}

    def tidy(self, name, namespace):
        return {"delete": {"target": "junk"}}


@pytest.mark.parametrize(("seed", "concurrency"), [(1, 1), (2, 4), (3, 16)])
def test_plan_lists_the_writes_that_the_operator_starts(tidy_cluster, operator, tmp_path, seed, concurrency):
    generator = Generator(seed)
    objects = []
    for scope in ("workspace", "environment"):
        labels = {"goalkeeper.dev/scope": scope}
        namespace = tidy_cluster.new_namespace(labels=labels)
        objects += [manifest("v1", "Namespace", namespace, labels=labels), *generator.objects(namespace)]
        objects += [generator.goal(f"goal-{number}", namespace) for number in range(16)]
    generator.chance.shuffle(objects)

    plan = compare_plan_with_live(tidy_cluster, operator, tmp_path, objects, concurrency=concurrency)

    assert {write["action"] for write in plan["writes"]} == {"patch", "apply", "delete"}
    assert {"Met", "Overruled"} <= {entry["phase"] for entry in plan["goals"]}


def test_a_failover_is_planned_as_it_runs_and_not_a_second_time(cluster, namespace, operator, receiver, tmp_path):
    template = {"spec": {"restartPolicy": "Never", "containers": [{"name": "promote", "image": "db"}]}}
    transitions = [
        transition("promote", once=True, job={"spec": {"template": template}}),
        transition("pause", wait={"duration": "200ms"}),
        set_data("routes", {"to": "standby"}, revert=True),
        transition("notify", once=True, http={"url": receiver.url}),
    ]
    failover = goal("failover", namespace, observe={"routes": query("routes")}, for_="200ms", transitions=transitions)
    objects = [config_map("routes", namespace, {"to": "primary"}), failover]

    plan = compare_plan_with_live(cluster, operator, tmp_path, objects, hosts=[receiver.host])

    assert [write["action"] for write in plan["writes"]] == ["job", "patch", "http"]
    cluster.patch("ConfigMap", "routes", namespace, {"data": {"to": "elsewhere"}})
    again = json.loads(cluster.run(*COMMAND, "plan", "--from-cluster", "-o", "json").stdout)
    assert [write["action"] for write in again["writes"]] == ["patch"]


def test_plan_from_cluster_lays_files_over_it_and_writes_nothing(cluster, namespace, tmp_path):
    cluster.apply(config_map("zone", namespace, {"up": "yes", "name": "b"}), config_map("routes", namespace))
    observe = {"zone": query("zone")}
    cluster.apply(
        keeps(
            "failover", namespace, "routes", {"avoid": "${zone.data.name}"}, observe=observe, when="zone.data.up=='no'"
        )
    )
    what_if = tmp_path / "what-if.json"
    what_if.write_text(json.dumps(config_map("zone", None, {"up": "no"})))
    tenant = cluster.kubeconfig_for(namespace)
    mark = cluster.mark()

    def plan(*flags, **options):
        return json.loads(cluster.run(*COMMAND, "plan", "--from-cluster", "-o", "json", *flags, **options).stdout)

    assert plan()["writes"] == []
    for kubeconfig in (cluster.kubeconfig, tenant):
        (write,) = plan("-n", namespace, "-f", what_if, kubeconfig=kubeconfig)["writes"]
        assert write["changes"] == [{"path": "data.avoid", "from": None, "to": "b"}]
    assert any("you may not list" in text for text in plan("-n", namespace, kubeconfig=tenant)["assumptions"])
    assert cluster.run(*COMMAND, "plan", "--from-cluster", "-A", kubeconfig=tenant, check=False).returncode == 1
    callers = [each for each in cluster.audit(mark) if each.user == "admin" or namespace in each.user]
    assert {each.verb for each in callers} <= {"get", "list"}


def test_a_live_run_replays_in_another_process(cluster, namespace, operator, proxy, receiver, eventually, tmp_path):
    journal = tmp_path / "journal"
    secret = "hunter2-is-the-token"
    cluster.apply(
        manifest("v1", "Secret", "hook", namespace, stringData={"token": secret}),
        config_map("routes", namespace),
        keeps("steady", namespace, "routes", {"to": "primary"}, retry={"backoff": "50ms"}),
    )
    headers = [{"name": "Authorization", "secretKeyRef": {"name": "hook", "key": "token"}}]
    post = transition("post", http={"url": receiver.url, "headers": headers, "body": {"n": "${data.n}"}})
    cluster.apply(task_handler("notify", namespace, post, retry={"backoff": "50ms"}))
    receiver.respond = lambda call: (503 if len(receiver.calls) <= 2 else 200, {"echo": call.headers["Authorization"]})
    flags = ("--journal", journal, "--allow-http-host", receiver.host)
    with proxy.fail(500, method="PATCH", path="configmaps/routes", times=2):
        running = operator(*flags, kubeconfig=proxy.kubeconfig)
        cluster.wait_for_phase("Goal", "steady", namespace, "Met")

    def recorded(text):
        return text in journal.read_text()

    def conflict():
        cluster.patch("ConfigMap", "routes", namespace, {"data": {"to": "elsewhere", "n": str(random.random())}})
        return recorded('"status":409')

    with proxy.delay(0.3, method="PATCH", path="configmaps/routes"):
        eventually(conflict)
    cluster.apply(keeps("failover", namespace, "routes", {"to": "standby"}, priority="critical"))
    cluster.apply(task(f"task-{number}", namespace, "notify", data={"n": number}) for number in range(5))
    cluster.wait_for_phase("Goal", "steady", namespace, "Overruled")
    for number in range(5):
        cluster.wait_for_phase("Task", f"task-{number}", namespace, "Completed")
    eventually(
        lambda: recorded('"standby"}') and sum(each.origin.action == "http" for each in actions_in(journal)) == 7
    )
    running.restart()  # kill -9
    eventually(lambda: journal.with_suffix(".1").exists())
    running.stop()

    killed = journal.with_suffix(".1")
    timeline = cluster.run(*COMMAND, "replay", killed, journal).stdout
    assert all(text in timeline for text in ("failed with 500", "failed with 409", "failed with 503", "Overruled"))
    assert secret not in killed.read_text()

    lines = killed.read_text().split("\n")
    place = next(index for index, line in enumerate(lines) if line.startswith('["Write"') and "standby" in line)
    lines[place] = lines[place].replace("standby", "nowhere")
    killed.write_text("\n".join(lines))
    altered = cluster.run(*COMMAND, "replay", "-q", killed, check=False)
    assert altered.returncode == 1
    assert f"{killed}:{place + 1}: decision" in altered.stdout
    assert 'body.data.to: recorded "nowhere", replayed "standby"' in altered.stdout


def test_files_rotated_amid_work_replay_after_a_kill(
    cluster, namespace, operator, receiver, eventually, monkeypatch, tmp_path
):
    small = (  # and all are kept, since one that began without a lull needs the one before it
        "from goalkeeper.journal import files, recorder; recorder.Recorder.__init__.__defaults__ = (800_000,); "
        "recorder.Files = lambda path, keep_bytes: files.Files(path, 2**30); "
    )
    monkeypatch.setattr("tests.support.operators.COMMAND", (*COMMAND[:-1], small + COMMAND[-1]))
    cluster.apply(task_handler("notify", namespace, transition("post", http={"url": receiver.url})))
    for number in range(10):
        cluster.apply(
            config_map(f"map-{number}", namespace), keeps(f"g{number}", namespace, f"map-{number}", {"a": "b"})
        )
    running = operator("--journal", tmp_path / "journal", "--allow-http-host", receiver.host)

    numbers = iter(range(1000))

    def work_until(is_enough):
        for number in numbers:
            cluster.create(task(f"task-{number}", namespace, "notify"))
            cluster.patch("ConfigMap", f"map-{number % 10}", namespace, {"data": {"a": str(number)}})
            if is_enough():
                return

    work_until((tmp_path / "journal.1").exists)
    eventually(lambda: '["Resume"' in (tmp_path / "journal").read_text(), timeout=120)  # a slow machine had no lull
    calls = len(receiver.calls)
    work_until(lambda: len(receiver.calls) > calls + 40)
    running.kill()

    files = [path for path in tmp_path.iterdir() if path.suffix != ".new"]
    assert "from a checkpoint" in cluster.run(*COMMAND, "replay", "-q", *files).stdout
    assert "The journal" not in running.log


def test_plan_from_cluster_fails_back_from_the_operators_state(cluster, namespace, operator, tmp_path):
    web = deployment("web", namespace, [{"name": name, "image": "old"} for name in "ab"])
    image = "spec.template.spec.containers.[name=b].image"
    steps = [
        transition(
            "scale", patch={"target": "web", "subresource": "scale", "set": {"spec.replicas": 0}, "revert": True}
        ),
        transition("image", patch={"target": "web", "set": {image: "new"}, "revert": True}),
    ]
    observe = {"web": query("web", kind="Deployment", apiVersion="apps/v1"), "zone": query("zone")}
    shed = goal("shed", namespace, observe=observe, when="zone.data.up == 'no'", transitions=steps)
    compare_plan_with_live(cluster, operator, tmp_path, web, config_map("zone", namespace, {"up": "no"}), shed)
    what_if = tmp_path / "what-if.json"
    what_if.write_text(json.dumps(config_map("zone", namespace, {"up": "yes"})))

    plan = json.loads(cluster.run(*COMMAND, "plan", "--from-cluster", "-f", what_if, "-o", "json").stdout)

    assert [(write["action"], write.get("subresource"), write["changes"]) for write in plan["writes"]] == [
        ("revert", None, [{"path": "spec.template.spec.containers[name=b].image", "from": "new", "to": "old"}]),
        ("revert", "scale", [{"path": "spec.replicas", "from": 0, "to": 1}]),
    ]
