"""State records survive whatever happens to the process that stores them."""

import json
import math
import random
from itertools import count
from pathlib import Path

import pytest

from goalkeeper.core.model.effects import SaveState
from goalkeeper.core.model.inputs import Response
from goalkeeper.runtime.state import shard as shard_module
from goalkeeper.runtime.state import store as store_module
from goalkeeper.runtime.state.layout import STATE_LABEL, records_in
from goalkeeper.runtime.state.store import ConfigMapStateStore
from goalkeeper.runtime.support.errors import StartupError
from tests.support.manifests import config_map
from tests.support.waiting import consistently, eventually

IDS = count(1)
SHARDS = f"{STATE_LABEL}=shard"


@pytest.fixture
def open_store(parts, namespace):
    def open_store(*, exclusive=True, may_act=lambda: True):
        options = {"kube": parts.kube, "critical_kube": parts.kube, "tasks": parts.tasks, "feed": parts.inputs.append}
        store = ConfigMapStateStore(namespace=namespace, may_act=may_act, exclusive=exclusive, **options)
        return store, parts.run(store.load)

    return open_store


@pytest.fixture
def stored(cluster, namespace):
    """Reads the records as `plan` does, which disturbs no store."""
    return lambda: records_in(cluster.list("ConfigMap", namespace, labels=STATE_LABEL))


@pytest.fixture
def save_and_wait(parts):
    def save_and_wait(store, records, critical=False):
        save = SaveState(records, next(IDS), critical)
        parts.run(store.save, save)
        eventually(lambda: parts.fed(Response, id=save.id, status=200), interval=0.005)

    return save_and_wait


def noise(size, seed=0):
    return random.Random(seed).randbytes(size // 2).hex()


def test_saves_made_together_share_commits_and_shards_stay_small(cluster, namespace, parts, open_store):
    store, _ = open_store()
    records = {f"goal-{number}": {"n": noise(200, number)} for number in range(1000)}
    mark = cluster.mark()

    parts.run(lambda: [store.save(SaveState({key: record}, next(IDS))) for key, record in records.items()])

    eventually(lambda: len(parts.fed(Response)) == 1000)
    shards = cluster.list("ConfigMap", namespace)
    assert len(cluster.writes(mark)) == len(shards) < 10
    assert all(len(str(shard["data"])) < 64 * 1024 for shard in shards)
    assert open_store()[1] == records


def test_saves_that_never_pause_are_answered_all_the_same(monkeypatch, parts, open_store, save_and_wait):
    monkeypatch.setattr("goalkeeper.runtime.state.store._PAUSE", 3600)
    monkeypatch.setattr("goalkeeper.runtime.state.store._SERIES_GAP", 3600)
    store, _ = open_store()

    for number in range(3):
        save_and_wait(store, {"count": number})

    assert open_store()[1] == {"count": 2}


def test_a_save_with_an_id_also_waits_for_earlier_saves(parts, open_store, save_and_wait):
    store, _ = open_store()
    parts.run(store.save, SaveState({"early": 1}))

    save_and_wait(store, {})

    assert open_store()[1] == {"early": 1}


def test_a_save_without_an_id_is_stored_and_an_unchanged_one_is_not(cluster, parts, open_store, save_and_wait):
    store, _ = open_store()
    parts.run(store.save, SaveState({"a": [1], "b": 2}))
    eventually(lambda: open_store()[1] == {"a": [1], "b": 2})
    mark = cluster.mark()

    save_and_wait(open_store()[0], {"a": [1], "never-there": None})

    assert not cluster.writes(mark)


def test_a_record_beyond_the_size_of_a_config_map_is_stored_in_parts(cluster, namespace, open_store, save_and_wait):
    store, _ = open_store()
    save_and_wait(store, {"big": noise(3_000_000), "small": 1})
    save_and_wait(store, {"big": noise(2_000_000, seed=1)})

    store, records = open_store()
    assert records == {"big": noise(2_000_000, seed=1), "small": 1}
    save_and_wait(store, {"big": None})
    eventually(lambda: not cluster.list("ConfigMap", namespace, labels="goalkeeper.dev/state=part"))
    assert open_store()[1] == {"small": 1}


def test_nothing_is_lost_or_doubled_by_faults_and_restarts(
    stored, cluster, namespace, parts, proxy, open_store, save_and_wait
):
    rng, expected = random.Random(7), {}
    store, _ = open_store()
    for turn in range(40):
        sizes = {f"k{rng.randrange(60)}": rng.choice([0, 10, 1500, 1500, 40_000, 200_000]) for _ in range(6)}
        changes = {key: noise(size, turn) or None for key, size in sizes.items()}
        writes = {"method": "PATCH|POST", "times": rng.randint(1, 2)}
        with proxy.lose_answers(**writes) if turn % 2 else proxy.fail(500, **writes):
            save_and_wait(store, changes, critical=rng.random() < 0.5)
        expected = {key: value for key, value in (expected | changes).items() if value is not None}
        assert stored() == expected
        if turn % 3 == 2:
            parts.run(store.abandon)
            store, records = open_store()
            assert records == expected

    save_and_wait(store, {})
    shards = cluster.list("ConfigMap", namespace, labels="goalkeeper.dev/state=shard")
    assert sorted(key for shard in shards for key in shard.get("data", {})) == sorted(expected)


def test_a_deposed_leader_cannot_overwrite(parts, proxy, open_store, save_and_wait):
    leading = True
    old, _ = open_store(may_act=lambda: leading)
    save_and_wait(old, {"hold": "old"})
    with proxy.delay(float("inf"), method="PATCH", times=1) as held:
        parts.run(old.save, SaveState({"hold": "late"}, next(IDS)))
        eventually(lambda: held.hits)
        leading = False
        save_and_wait(open_store()[0], {"hold": "new"})

    consistently(lambda: open_store()[1] == {"hold": "new"})


@pytest.mark.parametrize("exclusive", [False, True])
@pytest.mark.parametrize("lands", ["before the next save", "after it"])
@pytest.mark.parametrize("critical", [False, True])
@pytest.mark.parametrize("late", [{"kept": None}, {"kept": "late"}, {"new": "late"}], ids=str)
def test_a_dead_process_s_last_write_does_not_outlive_what_the_next_has_read(
    cluster, namespace, monkeypatch, parts, proxy, open_store, save_and_wait, stored, exclusive, lands, critical, late
):
    monkeypatch.setattr(shard_module, "_FILL_KEYS", 2)
    is_alive = True
    old, _ = open_store(exclusive=exclusive, may_act=lambda: is_alive)
    save_and_wait(old, {"a": 1, "b": 1, "kept": "old"})
    save_and_wait(old, {"b": None})  # the next process fills the first shard, and this one the second
    before = stored()
    with proxy.delay(math.inf, method="POST" if critical else "PATCH", times=1) as held:
        last = SaveState(late, next(IDS), critical)
        parts.run(old.save, last)
        eventually(lambda: held.hits, interval=0.005)
        is_alive = False
        new, records = open_store(exclusive=exclusive)
        if lands == "after it":
            save_and_wait(new, {"new": "mine"})
    if lands == "before the next save":
        eventually(lambda: stored() != before, interval=0.005)
        save_and_wait(new, {"new": "mine"})

    copies = [key for each in cluster.list("ConfigMap", namespace, labels=SHARDS) for key in each.get("data", ())]
    assert copies.count("new") == 1  # by the time of the answer, as a crash may follow
    consistently(lambda: stored()["kept"] == "old", duration=0.1)
    save_and_wait(new, {"kept": "next"})
    assert stored() == records | {"new": "mine", "kept": "next"}


def test_two_processes_without_an_election_keep_each_others_records(open_store, save_and_wait):
    (first, _), (second, _) = open_store(exclusive=False), open_store(exclusive=False)

    save_and_wait(first, {"a": 1})
    save_and_wait(second, {"b": 2})
    save_and_wait(first, {"c": 3})

    assert open_store()[1] == {"a": 1, "b": 2, "c": 3}


def test_a_deleted_shard_is_written_again_whole(cluster, namespace, open_store, save_and_wait):
    store, _ = open_store()
    save_and_wait(store, {"a": 1})
    cluster.delete_all("ConfigMap", namespace)

    save_and_wait(store, {"b": 2})

    assert open_store()[1] == {"a": 1, "b": 2}


def test_a_newer_format_is_refused(cluster, namespace, open_store):
    labels = {"goalkeeper.dev/state": "shard", "goalkeeper.dev/state-format": "3"}
    cluster.create(config_map("goalkeeper-state-0", namespace, labels=labels))

    with pytest.raises(StartupError, match="format 3, and this version reads formats up to 2"):
        open_store()


def test_format_1_is_relabelled_when_it_is_first_written(cluster, namespace, open_store, save_and_wait):
    for each in json.loads((Path(__file__).parents[3] / "unit/runtime/state/state-format-1.json").read_text()):
        cluster.create(config_map(each["metadata"]["name"], namespace, each["data"], labels=each["metadata"]["labels"]))
    store, records = open_store()

    save_and_wait(store, {"plain": "new"})

    assert open_store()[1] == records | {"plain": "new"} and len(records) == 3
    labels = cluster.get("ConfigMap", "goalkeeper-state-0", namespace)["metadata"]["labels"]
    assert labels["goalkeeper.dev/state-format"] == "2"


@pytest.mark.parametrize("critical", [False, True])
def test_a_record_that_cannot_be_stored_waits_alone(parts, proxy, caplog, open_store, save_and_wait, stored, critical):
    store, _ = open_store()
    save_and_wait(store, {"big": "earlier", "small": 1})
    large, unencodable = SaveState({"big": noise(1_000_000)}, next(IDS), critical), SaveState({"n": 2**70}, next(IDS))

    with proxy.fail(403, method="POST"):
        parts.run(store.save, large)
        parts.run(store.save, unencodable)
        save_and_wait(store, {"small": 2}, critical)
        eventually(lambda: "Cannot store the record big" in caplog.text and "the record n," in caplog.text)
        assert (stored(), parts.run(lambda: store.unsaved)) == ({"big": "earlier", "small": 2}, 2)
        assert not parts.fed(Response, id=large.id)

    eventually(lambda: parts.fed(Response, id=large.id))
    assert stored()["big"] == noise(1_000_000)
    assert not parts.fed(Response, id=unencodable.id)
    parts.run(store.save, SaveState({"n": 1}))
    eventually(lambda: parts.fed(Response, id=unencodable.id))
    assert noise(20) not in caplog.text and str(2**70) not in caplog.text


def test_a_large_value_that_lands_late_does_not_replace_a_later_one(
    cluster, namespace, parts, proxy, open_store, save_and_wait, stored
):
    store, _ = open_store()
    save_and_wait(store, {"k": 0})
    with proxy.delay(math.inf, method="POST") as held:
        parts.run(store.save, SaveState({"k": noise(200_000)}))
        eventually(lambda: held.hits)
        save_and_wait(store, {"k": "later"})

    eventually(lambda: any(method == "DELETE" for method, _ in proxy.requests))
    save_and_wait(store, {})
    assert stored() == {"k": "later"}
    eventually(lambda: len(cluster.list("ConfigMap", namespace)) == 1)


def test_parts_that_a_crash_left_are_deleted(cluster, namespace, parts, proxy, monkeypatch, open_store, save_and_wait):
    monkeypatch.setattr(store_module, "_ORPHAN_WAIT", 0)
    store, _ = open_store()
    save_and_wait(store, {"kept": noise(200_000)})
    fault = proxy.fail(500, method="PATCH")  # for good, as a last try may still be on its way to the proxy
    parts.run(store.save, SaveState({"lost": noise(200_000)}, next(IDS)))
    eventually(lambda: fault.hits)
    parts.run(store.abandon)

    open_store()

    eventually(lambda: len(cluster.list("ConfigMap", namespace, labels=f"{STATE_LABEL}=part")) == 1)
    assert open_store()[1] == {"kept": noise(200_000)}


def test_a_critical_save_is_one_request_that_waits_for_no_other_and_survives_a_crash(
    cluster, namespace, parts, proxy, open_store, save_and_wait, stored
):
    store, _ = open_store()
    save_and_wait(store, {"changed": 1, "deleted": 1, "slow": 1})

    with proxy.fail(500, method="PATCH") as fault:
        parts.run(store.save, SaveState({"slow": 2}, next(IDS)))
        eventually(lambda: fault.hits)
        mark = cluster.mark()
        save_and_wait(store, {"changed": 2, "deleted": None, "new": 1}, critical=True)
        save_and_wait(store, {"changed": 3}, critical=True)
        parts.run(store.abandon)
        eventually(lambda: len(cluster.writes(mark)) == 2)

    expected = {"changed": 3, "new": 1, "slow": 1}
    assert open_store()[1] == expected
    eventually(lambda: len(cluster.list("ConfigMap", namespace)) == 1)
    assert stored() == expected


def test_a_delta_that_is_left_behind_does_not_undo_later_changes(parts, proxy, open_store, save_and_wait, stored):
    proxy.fail(500, method="DELETE")
    store, _ = open_store()
    save_and_wait(store, {"changed": 1, "deleted": 1}, critical=True)
    save_and_wait(store, {"changed": 2, "deleted": None})
    parts.run(store.abandon)

    store, records = open_store()
    assert records == {"changed": 2}
    save_and_wait(store, {"changed": 3})
    assert stored() == {"changed": 3}


def test_the_late_delta_of_a_deposed_leader_does_not_count(
    cluster, namespace, parts, proxy, open_store, save_and_wait, stored
):
    leading = True
    old, _ = open_store(may_act=lambda: leading)
    save_and_wait(old, {"hold": "old"})
    with proxy.delay(math.inf, method="POST", times=1) as held:
        parts.run(old.save, SaveState({"hold": "late"}, next(IDS), True))
        eventually(lambda: held.hits, interval=0.005)
        leading = False
        save_and_wait(open_store()[0], {"hold": "new"})

    eventually(lambda: cluster.list("ConfigMap", namespace, labels=f"{STATE_LABEL}=delta"))
    assert stored() == {"hold": "new"}
