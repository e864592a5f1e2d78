"""Primitives that users write. Like ours, they change a schedule wholly or not at all."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, ClassVar, TypeVar

from hcl.dialect.errors import HCLValueError
from hcl.dialect.module import Module
from hcl.passes.schedule.soundness import require_sound
from hcl.schedule.schedule import Schedule, Stage


class Primitive:
    """The base of a user's primitive, which has a `name` and a static `apply`.

    `apply` is given the schedule, or the stage if `is_stage_primitive`, and the call's arguments.
    It may call other primitives, and edit the ops of `top_func`.
    """

    name: ClassVar[str]
    is_stage_primitive: ClassVar[bool] = False
    apply: ClassVar[Callable[..., Any]]


_Primitive = TypeVar("_Primitive", bound=type[Primitive])


def register_primitive() -> Callable[[_Primitive], _Primitive]:
    """A decorator that makes a `Primitive` a method of every schedule, or of every stage."""

    def register(primitive: _Primitive) -> _Primitive:
        if not (isinstance(primitive, type) and issubclass(primitive, Primitive)):
            raise HCLValueError(f"{primitive!r} is not a subclass of hcl.Primitive")
        name = getattr(primitive, "name", None)
        if not (isinstance(name, str) and name.isidentifier()) or name.startswith("_"):
            raise HCLValueError(f"{primitive.__name__} needs a `name` that suits a public method")
        if not callable(getattr(primitive, "apply", None)):
            raise HCLValueError(f"{primitive.__name__} needs a static method `apply`")
        if hasattr(Schedule, name) or hasattr(Stage, name) or name in _FIELDS:
            raise HCLValueError(f"the name `{name}` is taken", hint="choose another `name`")

        def method(receiver: Schedule | Stage, /, *arguments: object, **options: object) -> Any:
            return _apply(primitive, receiver, arguments, options)

        method.__name__, method.__doc__ = name, primitive.apply.__doc__ or primitive.__doc__
        setattr(Stage if primitive.is_stage_primitive else Schedule, name, method)
        return primitive

    return register


_FIELDS = ("name", "trace", "retyped", "schedule")


class _Workbench(Schedule):
    """The copy that a user's primitive works on. Its ops stay valid, for the user may keep them."""

    @property
    def module(self) -> Module:
        return super().module.pinned()


def _apply(
    primitive: type[Primitive],
    receiver: Schedule | Stage,
    arguments: tuple[object, ...],
    options: dict[str, object],
) -> Any:
    schedule = receiver.schedule if isinstance(receiver, Stage) else receiver
    assert isinstance(schedule, Schedule)
    bench = schedule.copy()
    bench.__class__ = _Workbench
    with receiver._transaction(primitive.name, *arguments, **options) as draft:
        result = primitive.apply(
            *(_rebound(each, schedule, bench) for each in (receiver, *arguments)),
            **{key: _rebound(each, schedule, bench) for key, each in options.items()},
        )
        draft.module = bench._state.module.clone()
        require_sound(draft)
    return _rebound(result, bench, schedule)


def _rebound(value: object, old: Schedule, new: Schedule) -> object:
    """`value`, with `new` and its stages in the place of `old` and its stages."""
    if isinstance(value, Stage) and value.schedule is old:
        return Stage(new, value.name)
    if type(value) is list or type(value) is tuple:
        items = [_rebound(item, old, new) for item in value]
        return (
            value if all(a is b for a, b in zip(items, value, strict=True)) else type(value)(items)
        )
    return new if value is old else value
