"""An engine that is restored from a checkpoint has the same state as the live one, and decides the same."""

import os
from pathlib import Path

import pytest

from goalkeeper.core.engine import Engine
from goalkeeper.core.model.record_format import saved_values_key
from goalkeeper.journal.files import Files
from goalkeeper.journal.recorder import Recorder
from goalkeeper.journal.replay import replay
from tests.drills import machine
from tests.support.commands import goalkeeper
from tests.support.engine_state import assert_same_state, restored, stored
from tests.unit.core.goals import turnover
from tests.unit.core.stage import Stage, cm
from tests.unit.core.workloads import WEB, deployment, in_outage, shed
from tests.unit.journal import story

SCHEDULES = int(os.environ.get("CHECKPOINT_SCHEDULES", len(machine.CASTS)))
SEED = int(os.environ.get("CHECKPOINT_SEED", "1"))


class Forgetful(Recorder):
    """Goes on with a restored engine at every few lulls."""

    every = 11
    lulls = restored = 0

    def take_effects(self):
        effects = super().take_effects()
        if self.engine.is_at_lull:
            self.lulls += 1
            if self.lulls % self.every == 0:
                live, self.engine = self.engine, restored(stored(self.engine.checkpoint()), self._settings)
                assert_same_state(live, self.engine)
                Forgetful.restored += 1
        return effects


@pytest.fixture
def play():
    """Plays the drills' random schedules. Whether they keep the drills' invariants is for the drills to judge."""
    return lambda: machine.play(machine.names(SCHEDULES, SEED), is_judged=False)


def effects_of(world):
    return [(each.began, each.effect) for each in world.begun], world.events, world.records


def test_an_engine_restored_at_any_lull_decides_the_same():
    interrupted = story.world_with()
    interrupted.recorder = Forgetful(story.SETTINGS, None)

    story.tell(interrupted, SEED)

    assert effects_of(interrupted) == effects_of(story.tell(story.world_with(), SEED))
    assert {"patch", "http", "job", "task", "claim"} <= {each.effect.origin.action for each in interrupted.begun}


def test_a_checkpoint_misses_no_state_under_random_faults(play, monkeypatch):
    monkeypatch.setattr("goalkeeper.simulation.driver.Recorder", Forgetful)
    monkeypatch.setattr(Forgetful, "every", 23)
    monkeypatch.setattr(Forgetful, "restored", 0)

    play()

    assert Forgetful.restored > SCHEDULES


def test_a_checkpoint_misses_no_state_as_items_come_and_go(monkeypatch):
    monkeypatch.setattr("goalkeeper.simulation.driver.Recorder", Forgetful)
    monkeypatch.setattr(Forgetful, "every", 23)
    monkeypatch.setattr(Forgetful, "restored", 0)

    turnover.play(Stage(), seed=8)

    assert Forgetful.restored


def test_a_restored_engine_still_stores_the_changed_saved_values_of_a_kind_with_an_api_group():
    world = Stage()
    world.add(cm("signal", state="down"), deployment(), in_outage([WEB], shed()))
    assert saved_values_key(WEB) in world.engine._saves._changed

    world.recorder.engine = restored(stored(world.engine.checkpoint()), world.settings)
    world.advance(2)

    assert [saved["value"] for saved in world.records[saved_values_key(WEB)]["values"]] == [7]


def test_a_checkpoint_is_of_the_moment_it_was_taken():
    world = story.tell(story.world_with(), rounds=4)
    while not world.engine.is_at_lull:
        world.advance(0.1)
    at_once, later = stored(world.engine.checkpoint()), world.engine.checkpoint()

    story.tell(world, seed=1)

    assert stored(later) == at_once
    assert "goalkeeper.core" not in str(at_once)


def test_every_file_of_a_journal_under_random_faults_replays(play, monkeypatch, tmp_path):
    journals = []

    def recorder(settings, *_):
        journals.append(tmp_path / f"journal-{len(journals)}")
        return Recorder(settings, journals[-1], 60_000)

    monkeypatch.setattr("goalkeeper.simulation.driver.Recorder", recorder)
    monkeypatch.setattr("goalkeeper.journal.recorder.Files", lambda path, keep_bytes: Files(path, 2**30))
    monkeypatch.setattr("goalkeeper.journal.files.MAX_OLD_FILES", 200)

    play()

    outcomes = {path.name: replay(path) for path in tmp_path.iterdir()}
    assert {name: each for name, each in outcomes.items() if not each.is_same} == {}
    assert any(each.from_checkpoint and each.decisions for each in outcomes.values())


class Restless(Engine):
    """Has a lull only when it is allowed one."""

    may_rest = False

    @property
    def is_at_lull(self):
        return self.may_rest and super().is_at_lull


@pytest.fixture
def busy_journal(monkeypatch, tmp_path):
    """Files without a checkpoint after the first, and then one that begins at the next lull."""
    monkeypatch.setattr("goalkeeper.journal.recorder.Engine", Restless)
    monkeypatch.setattr("goalkeeper.journal.recorder.Files", lambda path, keep_bytes: Files(path, 2**30))
    world = story.tell(story.world_with(journal=tmp_path / "journal", journal_bytes=100_000), rounds=8)
    world.engine.may_rest = True
    while not world.engine.is_at_lull:
        world.advance(0.1)
    world.recorder.take_effects()
    world.recorder.close()
    return tmp_path / "journal"


def test_a_file_that_had_to_begin_without_a_lull_is_checked_with_those_before_it(busy_journal):
    output = goalkeeper("replay", "-q", busy_journal.with_suffix(".1"), busy_journal).stdout

    assert [line.rpartition(", ")[2] for line in output.splitlines()] == [
        "going on from journal.2",
        "from a checkpoint",
    ]


@pytest.mark.parametrize("spoil", [Path.unlink, lambda path: path.with_suffix(".3").replace(path)])
def test_without_the_file_before_it_it_shows_its_timeline_and_says_that_it_is_unchecked(busy_journal, spoil):
    path = busy_journal.with_suffix(".1")
    *timeline, _ = goalkeeper("replay", path).stdout.splitlines()
    spoil(path.with_suffix(".2"))

    result = goalkeeper("replay", path, code=1)

    assert result.stdout.splitlines() == timeline != []
    assert "the file before it, journal.2, is missing or cannot be checked" in result.stderr
