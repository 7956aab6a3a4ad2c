import pytest

from goalkeeper.core.transitions.actions.http import may_reach
from goalkeeper.objects.identity import JOB, TASK, ref_of
from goalkeeper.simulation.world import NEVER, JobEnd, Reply
from tests.support.manifests import query, transition
from tests.unit.core.stage import HOOK, NS, cm, goal, job, namespace, on_signal, post


@pytest.mark.parametrize(
    ("url", "allowed"),
    [
        ("http://a.shop.svc/x", True),
        ("https://pod.a.shop.svc.cluster.local:8443", True),
        ("http://a.other.svc", False),
        ("http://a.shop.svc.example.org", False),
        ("http://shop.other.svc", False),
        ("http://a.shop", False),
        ("https://HOOKS.example.com/x", True),
        ("https://a.hooks.example.com", False),
        ("https://a.example.net", True),
        ("https://badexample.net", False),
        ("http://localhost:81", True),
        ("http://localhost", False),
    ],
)
def test_where_a_call_may_go(url, allowed):
    assert may_reach(url, NS, ("hooks.example.com", "*.example.net", "localhost:81")) == allowed


def test_a_value_stays_text_in_a_url_and_cannot_add_a_header(world):
    observe = {"x": query("x")}
    header = transition("t", http={"url": HOOK, "headers": [{"name": "X-Value", "value": "${x.data.v}"}]})
    world.apply(cm("x", v="a/b?c\r\nX-Admin: 1"), goal("header", observe=observe, transitions=[header]))
    world.add(goal("url", observe=observe, transitions=[post(url=HOOK + "/${x.data.v}")]))

    assert [call.url for call in world.calls] == [f"{HOOK}/a%2Fb%3Fc%0D%0AX-Admin%3A%201"]
    assert "headers[0].value: holds a control character" in world.message("header")


def test_a_call_repeated_after_a_crash_has_the_same_key(world):
    world.on_call = lambda call: Reply(after=NEVER)
    world.add(namespace(NS), goal("g", transitions=[post()]))

    world.crash(lose_unflushed=True)

    first, second = world.calls
    assert first.headers == second.headers != ()


def test_a_crash_between_creating_a_job_and_hearing_of_it_leaves_one(world):
    world.on_write = lambda write: Reply(after=NEVER)
    world.add(namespace(NS), goal("g", transitions=[job(), post()]))

    world.crash(lose_unflushed=True, land_writes=True)

    assert (len(list(world.cluster.objects(JOB))), world.started(), world.phase("g")) == (1, ["g:job", "g:post"], "Met")


def test_a_failed_job_is_tried_again_under_a_new_name(world):
    world.on_job = lambda created: JobEnd(succeeded=len(world.writes) > 1, after=5)
    world.add(namespace(NS), goal("g" * 200, transitions=[job()]))
    world.advance(5)
    assert "failed" in world.message("g" * 200)

    world.advance(10)

    names = {write.target.name for write in world.writes}
    assert (len(names), max(map(len, names)), world.phase("g" * 200)) == (2, 63, "Met")


@pytest.mark.parametrize(
    ("kind", "step"), [(JOB, job(timeout="5s", onFailure="continue")), (TASK, transition("t", task={"type": "nobody"}))]
)
def test_stalled_execution_creates_a_bounded_number_of_children(world, kind, step):
    world.on_job = lambda created: None
    world.add(cm("signal", state="down"), cm("db"), on_signal("g", step, ensure="false"))
    world.advance(3600)
    assert len(list(world.cluster.objects(kind))) == 1

    for state in ("up", "down") * 30:
        world.signal(state)
        world.advance(60)

    assert len(list(world.cluster.objects(kind))) == 10


@pytest.mark.parametrize("on_failure", [{"onFailure": "continue"}, {}], ids=["continue", "retry"])
@pytest.mark.parametrize("kind", [JOB, TASK], ids=["job", "task"])
def test_a_child_that_is_stored_but_neither_answered_nor_watched_gets_no_sibling(world, kind, on_failure):
    fields = {"timeout": "1s", **on_failure}
    step = job(**fields) if kind == JOB else transition("t", task={"type": "nobody"}, **fields)
    world.on_job = lambda created: None
    world.add(cm("signal", state="up"), cm("db"), on_signal("g", step, ensure="false"))

    def lose_the_answer(write):
        world.watches_paused = True
        return Reply(lost=True)

    world.on_write = lose_the_answer
    world.signal("down")
    world.advance(3600)

    assert len(world.writes) > 10
    assert len(list(world.cluster.objects(kind))) == 1


def test_the_name_of_an_unanswered_job_is_not_used_again_once_it_has_ended(world):
    world.on_job = lambda created: JobEnd(after=0.5)
    world.on_write = lambda write: Reply(lost=len(world.writes) <= 1)
    world.add(cm("signal", state="down"), cm("db"), on_signal("g", job(onFailure="continue"), ensure="false"))

    for _ in range(100):
        world.advance(1)
        world.delete(*(ref_of(each) for each in world.objects(JOB) if each.get("status")))

    names = [write.target.name for write in world.writes]
    assert len(set(names)) == len(names) > 2


def test_a_new_leader_that_cannot_see_tasks_yet_adds_none_beside_an_unfinished_one(world):
    step = transition("t", task={"type": "nobody"})
    world.add(cm("signal", state="down"), cm("db"), on_signal("g", step, ensure="false"))
    world.advance(60)

    world.break_watch(TASK)
    world.crash()
    world.advance(600)

    assert len(world.objects(TASK)) == 1
