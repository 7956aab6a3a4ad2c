"""A user's function: what it is given, and what it may give back. `goalkeeper.worker` imports it, so it is light."""

import inspect
import json
import re
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pydantic import BaseModel

MAX_RESULT_BYTES = 2**20  # etcd takes 1.5 MiB for the whole Task

_TYPE = re.compile(r"[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*")


class PermanentError(Exception):
    """Raise it to fail the Task at once, with no retry. Its text becomes `status.message`."""


class UnusableValueError(PermanentError):
    """The data or the result is at fault, so a traceback would show nothing."""


@dataclass(kw_only=True)
class RunningTask:
    """The Task that a function is called for. A test can make one, and needs to give only what the function reads."""

    data: dict[str, Any] = field(default_factory=dict)
    """A copy of its `spec.data`."""
    name: str = "test"
    namespace: str = "default"
    type: str = ""
    attempt: int = 1
    """From 1. A takeover after a crash repeats the number."""
    idempotency_key: str = "test"
    """The same in every attempt at this Task, and different after a redrive."""
    cancelled: bool = False
    """Set when the Task is deleted, its claim is lost, or the process must stop. The result is then dropped."""


class TaskFunction:
    """The function for one Task type. Raises ValueError for a bad type, and TypeError for a bad signature."""

    def __init__(self, task_type: str, function: Callable[..., Any]) -> None:
        if len(task_type) > 253 or not _TYPE.fullmatch(task_type):
            raise ValueError(f"{task_type!r} cannot name a TaskHandler: use lower-case letters, digits, '-' and '.'")
        self._function = function
        self._parameters = [
            (parameter, _model_of(function, parameter))
            for parameter in inspect.signature(function).parameters.values()
            if parameter.default is parameter.empty and parameter.kind is not parameter.VAR_KEYWORD
        ]
        if sum(model is None for _, model in self._parameters) > 1:
            raise TypeError(f"the function for {task_type!r} takes too much: it can have the task and a pydantic model")

    def start(self, task: RunningTask) -> Any:
        """Calls the function, and gives its result or something to await. It gets a copy of the data."""
        text = json.dumps(task.data)
        task.data = json.loads(text)
        positional, named = [], {}
        for parameter, model in self._parameters:
            value = task if model is None else _validated(model, text)
            if parameter.kind is parameter.KEYWORD_ONLY:
                named[parameter.name] = value
            else:
                positional.append(value)
        return self._function(*positional, **named)

    def rehearse(self, task: RunningTask) -> Any:
        """Runs the function to its end in this thread, and gives the result as it would be stored."""
        import asyncio

        async def finish(pending: Awaitable[Any]) -> Any:
            return await pending

        value = self.start(task)
        return as_stored(asyncio.run(finish(value)) if inspect.isawaitable(value) else value)


def as_stored(result: Any) -> Any:
    """Gives a result as plain JSON. Raises PermanentError for one that the API server would refuse or change."""
    if result is None:
        return None
    from goalkeeper.api.scalars import INT64, MAX_DEPTH, is_too_deep

    def exact(digits: str) -> int:
        if int(digits) not in INT64:
            raise UnusableValueError(f"its result holds the integer {digits[:40]}, which does not fit in 64 bits")
        return int(digits)

    try:
        text = json.dumps(result, allow_nan=False, ensure_ascii=False, separators=(",", ":"), default=_dumped).encode()
    except (TypeError, ValueError, RecursionError) as error:
        raise UnusableValueError(f"its result is not JSON: {error}") from None
    if len(text) > MAX_RESULT_BYTES:
        raise UnusableValueError(f"its result has {len(text):,} bytes, and at most {MAX_RESULT_BYTES:,} can be stored")
    stored = json.loads(text, parse_int=exact)
    if is_too_deep(stored):
        raise UnusableValueError(f"its result is nested more than {MAX_DEPTH} levels deep")
    return stored


def _dumped(value: Any) -> Any:
    from pydantic import BaseModel

    if not isinstance(value, BaseModel):
        raise TypeError(f"it holds a value of type {type(value).__name__}")
    return value.model_dump(mode="json", by_alias=True)


def _model_of(function: Callable[..., Any], parameter: inspect.Parameter) -> "type[BaseModel] | None":
    """Gives the pydantic model that a parameter is annotated with, or None if it is to get the task."""
    annotation = parameter.annotation
    place = f"the parameter {parameter.name!r} of {getattr(function, '__name__', 'the function')}"
    if isinstance(annotation, str):
        if annotation.rpartition(".")[2] == RunningTask.__name__:  # it may be imported only for type checkers
            return None
        try:  # as typing.get_type_hints does, which would also need every other annotation to be defined
            annotation = eval(annotation, getattr(inspect.unwrap(function), "__globals__", {}))
        except NameError as error:
            raise TypeError(f"{place}: {error}; define its model above the function, outside any other") from None
    if annotation in (parameter.empty, RunningTask, Any, object):
        return None
    from pydantic import BaseModel

    if not (isinstance(annotation, type) and issubclass(annotation, BaseModel)):
        raise TypeError(f"{place} must be annotated with RunningTask or a pydantic model, or not at all")
    return annotation


def _validated(model: "type[BaseModel]", text: str) -> "BaseModel":
    from pydantic import ValidationError

    from goalkeeper.api.errors import field_path

    try:
        return model.model_validate_json(text)
    except ValidationError as error:
        causes = (f"{field_path(('spec.data', *each['loc']))}: {each['msg']}" for each in error.errors())
        raise UnusableValueError("; ".join(causes)) from None
