"""Writes a watch's scope as the query parameters of a list or a watch."""

from goalkeeper.core.model.watch_scope import Requirement, WatchScope

_ESCAPES = str.maketrans({char: "\\" + char for char in "\\,="})  # the name of a Role may hold these


def selectors_of(scope: WatchScope) -> dict[str, str]:
    """Gives `labelSelector` and `fieldSelector`. The engine puts only labels in a scope that need no escaping."""
    fields = [*([("metadata.name", scope.name)] if scope.name else []), *scope.fields]
    selectors = {
        "labelSelector": ",".join(map(_label_term, scope.labels)),
        "fieldSelector": ",".join(f"{path}={value.translate(_ESCAPES)}" for path, value in fields),
    }
    return {name: text for name, text in selectors.items() if text}


def _label_term(term: Requirement) -> str:
    if term.operator in ("In", "NotIn"):
        return f"{term.key} {term.operator.lower()} ({','.join(term.values)})"
    return term.key if term.operator == "Exists" else f"!{term.key}"
