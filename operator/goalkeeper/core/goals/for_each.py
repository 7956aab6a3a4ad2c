"""Keeps a Goal's instances in step with its `forEach`."""

from itertools import islice

from goalkeeper.core.cache.selections import Selection
from goalkeeper.core.evaluation.compiler import CompiledQuery
from goalkeeper.core.evaluation.evaluator import Evaluator
from goalkeeper.core.evaluation.queries import render_query, select
from goalkeeper.core.evaluation.slices import GiveWay
from goalkeeper.core.evaluation.view import View
from goalkeeper.core.goals.instance_set import InstanceSet
from goalkeeper.core.model.clock import moment
from goalkeeper.core.model.effects import Emit
from goalkeeper.core.model.errors import Loading, Unknown, explain
from goalkeeper.core.model.rank import Stage
from goalkeeper.core.model.records import InstanceRecord
from goalkeeper.core.scheduling.actor import Actor, ReadyQueue
from goalkeeper.objects.identity import Object, Ref

ITEMS_A_SLICE = 32


class ForEachTracker(Actor):
    """Adds an instance for each match, and tells each whether its item still matches. It ranks just ahead of them."""

    def __init__(
        self, instances: InstanceSet, query: CompiledQuery, evaluator: Evaluator, queue: ReadyQueue, emit: Emit
    ) -> None:
        super().__init__(queue)
        self._instances = instances
        self._goal = instances.goal
        self._query = query
        self._evaluator = evaluator
        self._emit = emit
        self._selection: Selection | None = None
        self._changed: dict[Ref, None] = {}
        self._recheck_at: float | None = None
        self.rank = self._goal.rank._replace(stage=Stage.for_each)
        self.has_looked = False
        instances.on_values_left = self.wake
        self.wake()

    def wake(self) -> None:
        if not self.retired:
            self._goal.tally.expect(self)
            super().wake()

    def notify(self, changed: Ref | None) -> None:
        if changed is not None:
            self._changed[changed] = None
        self.wake()

    def evaluate(self) -> None:
        goal = self._goal
        view = self._evaluator.begin(goal.authority, goal.interval, self)
        view.topics |= dict.fromkeys(self._instances.orphaned_targets())  # status tells whether they are still patched
        try:
            self._update(view)
            problem = ""
        except GiveWay:
            self._evaluator.give_way(view, self)
            self._evaluator.end(view, self)
            return
        except Exception as error:
            self._selection = None
            if isinstance(error, Loading) and self._evaluator.waits_for(error, view, self):
                self._evaluator.end(view, self)
                return
            problem = explain(error, goal.ref, self._emit)
        self._evaluator.end(view, self)
        if goal.set_for_each_problem(problem):
            self._instances.wake_all()
        if self._changed and not problem:
            self.wake()
            return
        self.has_looked = True
        goal.tally.finish(self)
        self._instances.limiter.wake()
        self._instances.status_changed()

    def retire(self) -> None:
        self._evaluator.retire(self)
        self._goal.tally.finish(self)
        if self._instances.on_values_left == self.wake:
            self._instances.on_values_left = lambda: None  # or the two would keep each other alive

    def _update(self, view: View) -> None:
        goal, where = self._goal, self._query.where
        rendered = render_query(view, self._query)
        selection = select(view, self._query, rendered)
        goal.item_kind = rendered.place.type
        if selection is not self._selection or (self._recheck_at is not None and self._recheck_at <= view.now):
            self._selection = selection
            known = (*filter(None, self._instances.by_item), *self._instances.orphaned_items())
            self._changed = dict.fromkeys((*selection.in_order(), *known))
            self._recheck_at = view.now + goal.interval if where and "now" in where.expression.reads else None
        if self._recheck_at is not None:
            view.wake_at(self._recheck_at)
        for ref in list(islice(self._changed, ITEMS_A_SLICE)):
            self._judge(view, ref, selection.members.get(ref))
            del self._changed[ref]

    def _judge(self, view: View, ref: Ref, member: Object | None) -> None:
        instances, where = self._instances, self._query.where
        matches, error = member is not None, ""
        if matches and where is not None:
            try:
                matches = view.is_true(where, self=member, now=moment(view.wall))
            except Unknown as unknown:
                error = str(unknown)
        instance = instances.by_item.get(ref)
        # An item may no longer match because of the very patch that is still to be reverted.
        if instance is None and (matches or (instances.has_orphans(ref) and view.peek(ref) is not None)):
            instance = instances.add(InstanceRecord(item=ref), delays_status=not self.has_looked)
            instance.wake()
        if instance is not None and (instance.matches, instance.item_error) != (matches, error):
            instances.set_match(instance, matches)
            instance.item_error = error
            instance.wake()
