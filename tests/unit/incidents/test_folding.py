"""What an Incident says, for a given sequence of timeline entries."""

import json
import random

import pytest

from goalkeeper.api.incident import IncidentStatus
from goalkeeper.core.model.timeline import Value
from goalkeeper.incidents.history import MAX_AGE
from goalkeeper.incidents.log import IncidentLog
from goalkeeper.incidents.timeline import MAX_BYTES, MAX_ENTRIES
from goalkeeper.objects.identity import CLUSTER_GOAL, GOAL, ref_of
from tests.drills.checker import torn_incidents
from tests.support.timelines import DB, SERVICE, START, SWITCH, entry, failback, failover


def fold(*entries, log=None):
    log = log or IncidentLog("system")
    for each in entries:
        log.add(each)
    return log.take_changed()


def status_after(*entries):
    [incident] = fold(*entries)
    IncidentStatus.model_validate(incident["status"])
    return incident["status"]


def types(status):
    return [each["type"] for each in status["timeline"]]


def test_a_failover_and_its_failback_are_one_incident():
    [incident] = fold(*failover(), *failback())

    assert incident["metadata"] == {
        "namespace": "shop",
        "name": "db-failover-20270115-080000-000",
        "labels": {"goalkeeper.dev/goal": "db-failover"},
    }
    status = incident["status"]
    assert (status["phase"], status["outcome"]) == ("Closed", "Recovered")
    assert (status["timeToRecover"], status["duration"]) == ("1.5s", "1m30s")
    assert (status["startedAt"], status["endedAt"]) == ("2027-01-15T08:00:00Z", "2027-01-15T08:01:30Z")
    assert status["cause"] == "primary.status.readyReplicas = 0"
    assert status["timeline"][2]["values"] == [{"path": "spec.selector.role", "old": '"primary"', "new": '"standby"'}]


OPENED = [entry("Opened"), entry("Activated")]
FAILED = entry("Failed", 1, transition="switch", message="forbidden")
ASKED = entry("ApprovalRequested", 1, transition="ask", request="r1", message="Promote?")


@pytest.mark.parametrize(
    ("entries", "outcome"),
    [
        ([], "Recovering"),
        ([entry("Released"), entry("Closed")], "Released"),
        ([FAILED], "Failed"),
        ([FAILED, entry("Released"), entry("Closed")], "Failed"),
        ([FAILED, entry("Wrote", transition="switch")], "Recovering"),
        ([FAILED, entry("Wrote", transition="switch", item="another")], "Failed"),
        ([FAILED, entry("Reverted")], "Failed"),
        ([FAILED, entry("Released"), entry("Reverted"), entry("Closed")], "Failed"),
        ([entry("Recovered"), entry("Released"), entry("Failed"), entry("Reverted"), entry("Closed")], "Recovered"),
        ([entry("Recovered"), entry("Released"), entry("Overruled"), entry("Closed")], "Recovered"),
        ([FAILED, entry("Recovered")], "Recovered"),
        ([entry("Recovered"), FAILED], "Failed"),
        ([entry("Recovered"), entry("Overruled")], "Overruled"),
        ([ASKED], "AwaitingApproval"),
        ([ASKED, entry("Approved", request="r1")], "Recovering"),
        ([ASKED, entry("Rejected", author="ana"), FAILED, entry("Closed")], "Rejected"),
        ([ASKED, entry("ApprovalWithdrawn"), entry("Closed")], "Released"),
        ([entry("Recovered"), entry("NotReverted", target=SERVICE), entry("Closed")], "NotReverted"),
    ],
)
def test_the_outcome_is_never_better_than_the_facts(entries, outcome):
    assert status_after(*OPENED, *entries)["outcome"] == outcome


def test_a_failure_stays_named_after_a_retry_has_worked():
    assert status_after(*OPENED, FAILED, entry("Recovered"))["failure"] == "transition switch failed: forbidden"


def test_the_approval_that_has_waited_longest_is_named():
    asks = [entry("ApprovalRequested", item=item, request=f"r-{item}", message="Drain?") for item in "abc"]
    status = status_after(*OPENED, *asks, entry("Approved", item="a", request="r-a"))
    assert status["approval"] == {"request": "r-b", "item": "b", "message": "Drain?", "waiting": 2}


def test_a_deleted_goal_is_said_to_leave_its_targets_failed_over():
    status = status_after(*failover(), entry("Abandoned", 5, message="the Goal was deleted"))
    assert (status["phase"], status["outcome"]) == ("Closed", "Abandoned")
    assert "stay failed over" in status["message"]
    assert "goalkeeper revert" in status["message"]


def test_the_person_who_began_it_is_its_cause():
    status = status_after(entry("Opened"), entry("Activated", author="ana", message="game day"))
    assert status["cause"] == "activated by ana: game day"


def test_only_episodes_of_episodic_goals_are_recorded():
    assert fold(*failover(is_episodic=False), entry("Intervened"), entry("Waiting"), entry("Closed")) == []


def test_a_goal_that_stops_being_episodic_adds_nothing_more():
    status = status_after(*failover(), *[entry("Wrote", 5, is_episodic=False)] * 3)
    assert (status["phase"], status["outcome"], status["counts"]["Wrote"]) == ("Closed", "Unknown", 1)


def test_names_fit_and_never_collide():
    long = [GOAL.ref("system", "a" * 51 + "." + "b" * 200 + end) for end in "xy"]
    goals = [*long, GOAL.ref("system", "same"), CLUSTER_GOAL.ref("", "same")]
    incidents = fold(*(entry(type_, goal=goal) for goal in goals for type_ in ("Opened", "Closed") * 2))

    assert len({ref_of(each) for each in incidents}) == 8
    assert {each["metadata"]["namespace"] for each in incidents} == {"system"}
    labels = {each["metadata"]["labels"]["goalkeeper.dev/goal"] for each in incidents}
    assert len(labels) == 3
    assert all(len(label) <= 63 and ".-" not in label for label in labels)


def test_5000_instances_leave_the_ends_the_people_and_the_failures():
    entries = [entry("Opened")]
    for index in range(5000):
        entries += [entry(type_, index, item=f"n{index}", values=SWITCH) for type_ in ("Activated", "Wrote")]
        if index == 2500:
            entries += [entry("Intervened", index, author="ana"), entry("Failed", index, item="n2500")]
    for index in range(5000):
        type_ = "NotReverted" if index == 3000 else "Reverted"
        entries += [entry("Released", 6000, item=f"n{index}"), entry(type_, 6000, item=f"n{index}")]
    status = status_after(*entries, entry("Closed", 6001))

    assert len(status["timeline"]) == MAX_ENTRIES
    assert status["omitted"] == len(entries) + 1 - MAX_ENTRIES
    assert status["counts"]["Wrote"] == 5000
    assert {"Opened", "Intervened", "Failed", "NotReverted", "Closed"} <= set(types(status))
    written = [each["item"] for each in status["timeline"] if each["type"] == "Wrote"]
    assert (written[0], written[-1]) == ("n0", "n4999")


def test_the_largest_entries_stay_within_the_size():
    text, rng = "🔥" * 9000, random.Random(1)
    kinds = ["Activated", "Waiting", "Wrote", "Overruled", "Failed", "Approved", "Reverted", "NotReverted", "Rejected"]
    fields = {"message": text, "author": text, "item": text, "values": (Value(text, text, text),) * 16}
    status = status_after(entry("Opened"), *(entry(rng.choice(kinds), **fields) for _ in range(200)))
    assert len(json.dumps(status["timeline"], ensure_ascii=False).encode()) < MAX_BYTES * 1.05
    assert status["timeline"][1]["omittedValues"] == 13


def test_text_is_one_printable_line():
    status = status_after(entry("Opened"), entry("Failed", message="a\n\x1b[2Jb\ud800"))
    assert status["message"] == "failed: a  [2Jb "


def test_a_goal_that_flaps_keeps_the_newest_and_deletes_only_what_was_stored():
    log = IncidentLog("system", history=3)
    [first] = fold(*failover(), *failback(2), log=log)
    kept = fold(*(each for n in range(1, 500) for each in (*failover(n * 10), *failback(n * 10 + 2))), log=log)

    assert [each["status"]["startedAt"][11:] for each in kept] == ["09:22:50Z", "09:23:00Z", "09:23:10Z"]
    assert log.take_expired(START) == [ref_of(first)]


def test_a_goal_that_flaps_ten_times_between_writes_costs_two_of_them_and_ends_with_its_whole_history():
    log, stored = IncidentLog("system"), set()

    def write(**options):
        changes = log.take_changes(DB, **options)
        for ref, episode in changes.items():
            (stored.add if episode else stored.remove)(ref)
        return len(changes)

    for flap in range(100):
        for each in (*failover(flap * 10), *failback(flap * 10 + 2)):
            log.add(each)
        assert flap % 10 < 9 or write(is_flapping=True) <= 2
    write()
    assert len(stored) == 10


def test_a_closed_incident_goes_30_days_after_its_end_and_an_open_one_stays():
    [closed, still_open] = fold(*failover(), *failback(1000), *failover(2000))
    log = IncidentLog("system")
    for incident in (still_open, closed):
        log.load(incident, START)
    assert log.take_expired(START + MAX_AGE + 999) == []
    assert log.take_expired(START + MAX_AGE * 9) == [ref_of(closed)]


def taken_over(stored, entries, *, read_first):
    """What a new leader writes, which may read the stored Incident before or after its first entries."""
    log = IncidentLog("system")
    if read_first:
        log.load(stored, START + 50)
    for each in entries:
        log.add(each)
    if not read_first:
        log.load(stored, START + 50)
    assert log.take_expired(START) == []
    return log.take_changed()


@pytest.mark.parametrize("read_first", [True, False])
@pytest.mark.parametrize("writes", [1, 400])
def test_a_new_leader_goes_on_with_the_open_incident(read_first, writes):
    many = [entry("Wrote", 1)] * writes
    before = [*OPENED, entry("Intervened", 1, message="pause"), *many, ASKED]
    after = [
        entry("Resumed", 20),
        entry("Intervened", 20, message="pause"),
        ASKED,
        entry("Approved", 30),
        *many,
        entry("Recovered", 31),
        *failback(),
    ]
    [stored], [whole] = fold(*before), fold(*before, *after)

    assert taken_over(stored, after, read_first=read_first) == [whole]
    counts = whole["status"]["counts"]
    assert (whole["status"]["timeToRecover"], counts["ApprovalRequested"], counts["Intervened"]) == ("31s", 1, 1)


@pytest.mark.parametrize("read_first", [True, False])
@pytest.mark.parametrize(("uid", "outcome"), [("uid-db-failover", "Unknown"), ("another", "Abandoned")])
def test_a_new_episode_closes_one_whose_end_was_missed(read_first, uid, outcome):
    [stored] = fold(*failover())
    written = taken_over(stored, failover(40, uid=uid), read_first=read_first)
    old, new = (each["status"] for each in sorted(written, key=ref_of))
    assert (old["phase"], old["outcome"], new["phase"]) == ("Closed", outcome, "Open")


@pytest.mark.parametrize("next_is_open", [True, False])
def test_an_incident_whose_close_was_lost_ends_when_the_next_began_and_takes_no_later_episode(next_is_open):
    [lost] = fold(*failover())
    [next_] = fold(*failover(10), *([] if next_is_open else failback(15)))
    log = IncidentLog("system")
    log.add(entry("Resumed", 40))
    for incident in (next_, lost) if next_is_open else (lost, next_):
        log.load(incident, START + 41)

    old, new = (each["status"] for each in sorted(fold(*failback(), log=log), key=ref_of))

    assert (old["outcome"], old["endedAt"]) == ("Unknown", next_["status"]["startedAt"])
    assert types(old) == [*types(lost["status"]), "EndNotRecorded"]
    assert types(new)[-4:] == ["Resumed", "Released", "Reverted", "Closed"]
    assert new["startedAt"] == ("2027-01-15T08:00:10Z" if next_is_open else "2027-01-15T08:00:40Z")


def lead(rng, stored, now, is_active, loses):
    """One leader's term, in which it reads the stored Incidents at random moments and some writes are lost."""
    log = IncidentLog("system", history=100)
    steps = ["Open", "Closed"]
    for step in rng.choices(["flip", "write", "review"], k=rng.randint(0, 8)):
        steps.insert(rng.randint(0, len(steps)), step)
    if is_active:
        log.add(entry("Resumed", now))
    for position, step in enumerate([*steps, "review", "write"]):
        now += 3
        if step == "flip":
            for each in failback(now) if is_active else failover(now):
                log.add(each)
            is_active = not is_active
        elif step in ("Open", "Closed"):
            for ref in sorted(stored, reverse=step == "Open"):
                if stored[ref]["status"]["phase"] == step:
                    log.load(stored[ref], START + now)
        elif step == "review" and not is_active:
            for episode in list(log.unconfirmed.values()):
                log.close_unrecorded(episode, START + now, is_deleted=False)
        elif step == "write" and position > steps.index("Open"):
            stored |= {ref_of(each): each for each in log.take_changed() if rng.random() >= loses}
    return now + 3, is_active


def test_incidents_never_overlap_after_random_lost_writes():
    for seed in range(300):
        rng, stored, now, is_active = random.Random(seed), {}, 0, False
        for loses in (0.4, 0.4, 0.4, 0):
            now, is_active = lead(rng, stored, now, is_active, loses)
        phases = [stored[ref]["status"]["phase"] for ref in sorted(stored)]
        assert list(torn_incidents(stored.values())) == [], seed
        assert phases == ["Closed"] * (len(phases) - is_active) + ["Open"] * is_active, seed


def test_a_new_leader_that_finds_it_met_adds_one_entry():
    assert types(status_after(*failover(), entry("Resumed", 9), entry("Recovered", 9)))[-2:] == ["Recovered", "Resumed"]


def test_an_episode_whose_beginning_was_lost_says_so_and_claims_no_times():
    status = status_after(entry("Resumed"), entry("Recovered", 1), *failback())
    assert status["cause"] == "its beginning was not recorded"
    assert not {"timeToRecover", "duration"} & status.keys()


def test_an_incident_edited_to_an_impossible_time_is_left_alone():
    [incident] = fold(*failover())
    incident["status"]["timeline"][0]["at"] = "9999-12-31T23:59:59-12:00"
    log = IncidentLog("system")
    log.load(incident, START)
    [new] = fold(entry("Resumed", 9), log=log)
    assert ref_of(new) != ref_of(incident)


def test_an_incident_from_another_namespace_cannot_push_out_a_cluster_goals():
    [incident] = fold(*failover(goal=CLUSTER_GOAL.ref("", DB.name)))
    log = IncidentLog("system")
    log.load(incident | {"metadata": incident["metadata"] | {"namespace": "tenant"}}, START)
    assert list(log.open_episodes()) == []
