"""The casts of the state machine: each is a few Goals, the changes that meet them, and what must hold for them."""

from tests.drills.casts import basics, drain, effects, gate, melee, route, signals

CASTS = {
    "duel": basics.Duel,
    "cordon": basics.Cordon,
    "rollout": basics.Rollout,
    "tasks": basics.Tasks,
    "ladder": basics.Ladder,
    "chain": basics.Chain,
    "melee": melee.Melee,
    "tug": melee.Tug,
    "abroad": melee.Abroad,
    "gate": gate.Gate,
    "probe": signals.ProbeSignal,
    "window": signals.Window,
    "outage": signals.Outage,
    "route": route.Route,
    "effects": effects.Effects,
    "drain": drain.Drain,
}
