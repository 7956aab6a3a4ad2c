"""A state machine on the core: random schedules of changes, faults and partial progress.

A schedule plays one cast, which keeps it cheap and makes its changes meet. Then the faults end, the signals are taken
back, and the checker of the live drills judges the record. Its name, such as `gate/1/7`, is all that it takes to play
it again.
"""

from collections import Counter
from itertools import cycle, islice
from random import Random
from typing import NamedTuple

from goalkeeper.objects.identity import GOAL, INTERVENTION, TASK
from goalkeeper.simulation.world import NEVER, START, Reply, Unsettled
from tests.drills import checker
from tests.drills.arena import LINGERS, Arena, Broken, require
from tests.drills.casts import CASTS
from tests.drills.episodes import Episodes
from tests.drills.people import People
from tests.drills.sabotage import SABOTAGES
from tests.drills.scene import NAMESPACE

SABOTAGES_IN_MEMORY = [name for name, (_, _, casts) in SABOTAGES.items() if casts]
ROUNDS = 16
CALM = 45.0  # seconds: longer than a write's timeout, a claim and every delay
TASK_TIME = 0.2  # what each Task of a backlog adds to that
REPORTING_TIME = 12.0  # a status may wait 10 s for a watch to load

FATES = [
    Reply(after=0.5),
    Reply(after=0.5, early=True),
    Reply(after=3.0),
    Reply(after=3.0, early=True),
    Reply(after=NEVER),
    Reply(after=NEVER, early=True),
    Reply(lost=True),
    LINGERS,
    Reply(lost=True, early=True, after=2.0),
    *(Reply(status=status) for status in (0, 409, 429, 500)),
]
CLIMATES = (None, None, Reply(after=0.4), Reply(after=1.2), Reply(after=1.2, early=True))
ORPHANS = ("vanish", "land", "linger")  # the writes in flight when a process stops leading
# Methods of Schedule. Each schedule has only some of them, so that those come often enough to meet.
UPSETS = (
    *("edit", "suspend_or_resume", "intervene", "intervene", "time_passes", "look_at_statuses", "set_clock"),
    *("writes_meet", "next_save_is_slow", "last_answer_comes_first", "kill", "kill", "restart_cleanly"),
    *("lose_or_win_the_lease", "pause_or_resume_watches", "break_or_mend_watch", "revoke"),
    *("kill_in_a_save",) * 2,
)


class Move(NamedTuple):
    method: str
    seed: float


def moves_of(name):
    """Changes and progress follow each upset. Without them, most schedules would be all faults and no work."""
    random = Random(name)
    upsets = random.sample(UPSETS, random.randint(2, 10))
    methods, healing = [], random.choice((0.1, 0.4))
    for _ in range(random.randint(ROUNDS // 2, ROUNDS)):
        chances = {"change": 0.8, "work": 0.9, "moment_passes": 0.4, "heal": healing, random.choice(upsets): 0.9}
        methods += [method for method, chance in chances.items() if random.random() < chance]
    methods += ["change", "look_at_statuses"] * (random.random() < 0.5)
    return [Move(method, random.random()) for method in methods]


class Schedule:
    def __init__(self, name, *, is_judged=True):
        random = Random(f"{name}/cast")
        arena = self.arena = Arena(concurrency=random.choice((16, 1, 2)), is_judged=is_judged)
        arena.climate = random.choice(CLIMATES)
        arena.say("concurrency", arena.settings.concurrency)
        self.people, self.episodes = People(arena), Episodes(arena)
        self.cast = CASTS[name.partition("/")[0]](arena, self.people, random)
        arena.observers += (self.people, self.cast, self.episodes)
        self._stoppable = list(filter(self.cast.may_stop, self.cast.goals))

    def play(self, moves):
        try:
            for move in moves:
                getattr(self, move.method)(Random(move.seed))
            self._end_faults()
            if self.arena.is_judged:
                self._judge()
        except Unsettled as error:
            raise Broken(checker.Violation("settled", str(error))) from None
        finally:
            self.arena.recorder.close()

    # The cluster changes, and the engine gets part of the way.

    def change(self, random):
        self.cast.change(random)

    def work(self, random):
        steps = random.choice((200, 1, 2, 3, 4, 5, 6, 8, 10, 200, 200))
        self.arena.say("steps", steps)
        self.arena.run(steps)

    def moment_passes(self, random):
        self.arena.advance(random.choice((0.3, 0.6, 1.1)))

    def time_passes(self, random):
        self.arena.advance(random.choice((0.1, 0.4, 1.0, 1.5, 4.0, 7.0)))

    def look_at_statuses(self, random):
        arena = self.arena
        arena.advance(REPORTING_TIME)
        is_ready = arena.leads and INTERVENTION in arena.listed  # until then it is as if no operator ran
        can_know = is_ready and arena.watched[GOAL] and not (arena.watches_paused or arena.in_flight)
        if arena.is_judged and can_know:
            self.cast.check_statuses()
            self.people.check_statuses()

    # People.

    def edit(self, random):
        self.cast.edit(random)

    def suspend_or_resume(self, random):
        name = random.choice(self._stoppable)
        self.arena.edit(name, suspend=not self._is_suspended(name))

    def _is_suspended(self, name):
        return self.arena.get(GOAL.ref(NAMESPACE, name))["spec"].get("suspend")

    def intervene(self, random):
        name, action = random.choice(self._stoppable), random.choice(self.cast.actions)
        if random.random() < 0.3:
            self.people.end(lambda spec: spec["goal"] == name)
        else:
            seconds, item = random.choice((None, None, 0.5, 2.0)), random.choice((None, *self.cast.items))
            self.people.intervene(action, name, seconds=seconds, item=item)

    # Faults.

    def set_clock(self, random):
        self.arena.set_clock(random.choice((0.0, -3.0, 3.0, -40.0, 40.0, -600.0, 600.0)))

    def writes_meet(self, random):
        self.arena.weather.extend(random.choices(FATES, k=random.randint(1, 3)))

    def next_save_is_slow(self, random):
        self.arena.save_weather.append(Reply(after=random.choice((0.5, 3.0)), early=random.random() < 0.5))
        self.arena.say("the next save meets", self.arena.save_weather[-1])

    def last_answer_comes_first(self, random):
        if self.arena.in_flight:
            self.arena.finish(list(self.arena.in_flight.values())[-1])

    def kill(self, random):
        self.arena.crash(lose_unflushed=random.random() < 0.5, writes=random.choice(ORPHANS))

    def kill_in_a_save(self, random):
        """Things change until several records are on their way, and only some of them are stored."""
        arena = self.arena
        for _ in range(60):
            if len(arena.unstored) > 1 and random.random() < 0.3:
                break
            if not arena.step():
                self.cast.change(random)
        counts = {key: random.randint(0, len(values)) for key, values in arena.unstored.items()}
        arena.say("stored", *(f"{counts[key]} of {len(values)} of {key}," for key, values in arena.unstored.items()))
        arena.tear(lambda key, values: counts[key])
        arena.crash(writes=random.choice(ORPHANS))

    def restart_cleanly(self, random):
        self.arena.crash(clean=True)

    def lose_or_win_the_lease(self, random):
        if self.arena.leads:
            self.arena.depose(writes=random.choice(ORPHANS))
        else:
            self.arena.promote()

    def pause_or_resume_watches(self, random):
        self.arena.watches_paused = not self.arena.watches_paused
        self.arena.say("watches paused", self.arena.watches_paused)

    def break_or_mend_watch(self, random):
        kind = random.choice(self.cast.kinds)
        if self.arena.watched.get(kind):
            self.arena.break_watch(kind)
        else:
            self.arena.say("mend_watch", kind)
            self.arena.mend_watch(kind)

    def revoke(self, random):
        verb, is_told = random.choice(("patch", "get", "list", "create", "delete", "use")), random.random() < 0.5
        self.arena.say("revoke", verb, "and tell" if is_told else "")
        self.arena.revoked_verb = verb
        self.arena.allow(lambda right: right.verb != verb, tell=is_told)

    def heal(self, random=None):
        arena = self.arena
        arena.say("heal")
        arena.revoked_verb = None
        arena.allow(lambda right: True)
        arena.watches_paused = False
        for kind in self.cast.kinds:
            arena.mend_watch(kind)
        if not arena.leads:
            arena.promote()
        self.cast.heal()

    # The end.

    def _end_faults(self):
        """Time takes the wall clock past all that it has shown, and ends the Interventions that expire."""
        arena = self.arena
        self.heal()
        arena.climate = None
        arena.weather.clear()
        arena.save_weather.clear()
        for name in filter(self._is_suspended, self.cast.goals):
            arena.edit(name, suspend=None)
        self.people.end(lambda spec: spec["action"] == "pause" and "expiresAt" not in spec)
        if arena.wall_offset != max(arena.offsets):
            arena.set_clock(max(arena.offsets))
        arena.advance(CALM)
        if tasks := arena.cluster.objects(TASK):
            # The wait for a claim to end is timed by the clock as it was at first sight.
            arena.advance(max(arena.offsets) - min(arena.offsets) + len(tasks) * TASK_TIME)

    def _judge(self):
        arena, cast = self.arena, self.cast
        cast.check_statuses()
        self.people.check_statuses()
        self.episodes.check_at_rest(cast.goals)
        cast.check_outcome()
        self.people.end()
        cast.calm_down()
        arena.advance(CALM)
        cast.check_reverted()
        if violations := checker.check(arena.changes, arena.objects()):
            raise Broken(*violations)
        self.episodes.check_at_rest(cast.goals)
        require(not arena.internal_errors, "crashes", "".join(each.traceback for each in arena.internal_errors[:1]))
        begun = len(arena.begun)
        arena.advance(CALM)
        require(len(arena.begun) == begun, "settled", f"it writes at rest: {arena.begun[begun:]}")


def names(count, seed, casts=tuple(CASTS)):
    return (f"{cast}/{seed}/{number}" for number, cast in enumerate(islice(cycle(casts), count)))


def play(schedule_names, *, is_judged=True):
    """Gives a count of what was done, and the objections by the name of their schedule."""
    tally, objections = Counter(), {}
    for name in schedule_names:
        schedule = Schedule(name, is_judged=is_judged)
        try:
            schedule.play(moves_of(name))
        except Broken as broken:
            objections[name] = broken.violations[0]
        tally.update({"schedules": 1, "writes and calls": len(schedule.arena.begun)})
    return tally, objections


def shortest_story(name):
    """Cuts moves from a schedule for as long as it breaks the same invariant, and tells what then happens."""

    def attempt(moves):
        schedule = Schedule(name)
        try:
            schedule.play(moves)
        except Broken as broken:
            return broken.violations[0], schedule.arena.story
        return None, schedule.arena.story

    moves = moves_of(name)
    objection, story = attempt(moves)
    for size in (16, 8, 4, 2, 1, 1) if objection else ():
        for start in reversed(range(0, len(moves), size)):
            fewer = moves[:start] + moves[start + size :]
            found, told = attempt(fewer)
            if found and found.invariant == objection.invariant:
                moves, objection, story = fewer, found, told
    lines = (f"{at - START:7.2f} {' '.join(map(str, words))}" for at, words in story)
    return "\n".join([*lines, f"{name}: {objection or 'passed'}"])


def catch(name, seed):
    """Plays against a sabotaged engine until an invariant objects, and returns the objection."""
    break_it, invariants, casts = SABOTAGES[name]
    with break_it():
        objections = (each for schedule in names(300, seed, casts) for each in play([schedule])[1].values())
        return next((each for each in objections if each.invariant in invariants), None)
