"""Builds the parts that work on Goals, and gives each what it uses."""

from functools import partial

from goalkeeper.core.cache.store import Store
from goalkeeper.core.cache.subscriptions import Subscriptions
from goalkeeper.core.evaluation.evaluator import Evaluator
from goalkeeper.core.goals.controller import GoalController
from goalkeeper.core.goals.deleted_items import DeletedItems
from goalkeeper.core.goals.dependencies import DependencyGraph
from goalkeeper.core.goals.goal import Goal
from goalkeeper.core.goals.instance import Instance
from goalkeeper.core.goals.instance_set import InstanceSet
from goalkeeper.core.goals.interventions import InterventionIndex
from goalkeeper.core.goals.neighbours import NeighbourReport
from goalkeeper.core.goals.object_revert import ObjectReverter
from goalkeeper.core.goals.orphans import OrphanedReverts
from goalkeeper.core.goals.reconciler import InstanceReconciler
from goalkeeper.core.goals.release import Releaser
from goalkeeper.core.goals.repair import Repairer
from goalkeeper.core.goals.reverts import Reverter
from goalkeeper.core.goals.runs import RunDriver
from goalkeeper.core.goals.saved_values import SavedValueStore
from goalkeeper.core.goals.timeline import TimelineReporter
from goalkeeper.core.holds import HoldTable
from goalkeeper.core.model.clock import Clock
from goalkeeper.core.model.effects import Emit
from goalkeeper.core.model.lifecycle import Lifecycle
from goalkeeper.core.model.records import InstanceRecord
from goalkeeper.core.model.settings import Settings
from goalkeeper.core.scheduling.save_buffer import SaveBuffer
from goalkeeper.core.scheduling.scheduler import Scheduler
from goalkeeper.core.scheduling.status_queue import StatusQueue
from goalkeeper.core.scheduling.timers import Timers


def build_goal_controller(
    *,
    settings: Settings,
    store: Store,
    subscriptions: Subscriptions,
    evaluator: Evaluator,
    scheduler: Scheduler,
    holds: HoldTable,
    saves: SaveBuffer,
    statuses: StatusQueue,
    timers: Timers,
    lifecycle: Lifecycle,
    clock: Clock,
    emit: Emit,
) -> GoalController:
    """Builds them from the bottom up, so this is also the order in which to read them."""
    saved = SavedValueStore(saves, holds, clock)
    orphans = OrphanedReverts(saves, statuses, timers, clock)
    deleted = DeletedItems(orphans, saved, store)
    dependencies = DependencyGraph(subscriptions, orphans)
    interventions = InterventionIndex(clock)
    timeline = TimelineReporter(clock, emit)
    runs = RunDriver(saved, holds, interventions, scheduler, lifecycle, clock, settings.allow_http_hosts)
    releaser = Releaser(Reverter(ObjectReverter(saved, scheduler, store), scheduler, clock), runs, lifecycle)
    repairer = Repairer(runs, releaser, saved, deleted, holds, lifecycle)
    reconciler = InstanceReconciler(
        evaluator, scheduler, dependencies, interventions, timeline, saved, deleted, repairer, releaser, lifecycle, emit
    )

    def new_instance(instances: InstanceSet, record: InstanceRecord) -> Instance:
        reconcile = partial(reconciler.reconcile, instances)
        return Instance(
            instances.goal,
            record,
            reconcile,
            queue=scheduler,
            saves=saves,
            holds=holds,
            timeline=timeline,
            clock=clock,
            emit=emit,
        )

    def new_instance_set(goal: Goal) -> InstanceSet:
        return InstanceSet(
            goal,
            new_instance,
            saved=saved,
            orphans=orphans,
            evaluator=evaluator,
            statuses=statuses,
            saves=saves,
            timers=timers,
            clock=clock,
        )

    return GoalController(
        settings=settings,
        store=store,
        subscriptions=subscriptions,
        evaluator=evaluator,
        queue=scheduler,
        intervention_index=interventions,
        timeline=timeline,
        holds=holds,
        saves=saves,
        statuses=statuses,
        saved=saved,
        runs=runs,
        orphans=orphans,
        deleted_items=deleted,
        dependencies=dependencies,
        neighbours=NeighbourReport(scheduler, statuses, clock),
        new_instance_set=new_instance_set,
        timers=timers,
        lifecycle=lifecycle,
        clock=clock,
        emit=emit,
    )
