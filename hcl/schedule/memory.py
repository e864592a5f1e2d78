"""The primitives that act on tensors and buffers."""

from __future__ import annotations

from dataclasses import dataclass

from hcl.dialect.errors import DTypeError
from hcl.dialect.types import Type
from hcl.dialect.views import Buffer
from hcl.lang.expr import ReduceAxis
from hcl.lang.handles import Axis, ParameterHandle
from hcl.lang.tensor import Tensor
from hcl.passes.schedule.reuse_at import reuse_at
from hcl.passes.schedule.tensors import find_in
from hcl.schedule.core import ScheduleCore, name_of


@dataclass(frozen=True)
class BufferHandle:
    """A buffer that a primitive made, with its shape at that time. It stands where a tensor can."""

    name: str
    shape: tuple[int, ...]
    dtype: Type

    @staticmethod
    def of(buffer: Buffer) -> BufferHandle:
        return BufferHandle(buffer.name, buffer.shape, buffer.declared)


class MemoryPrimitives(ScheduleCore):
    """The methods of `Schedule` that act on tensors and buffers."""

    def reuse_at(
        self, target: object, parent: object, axis: Axis | ReduceAxis | str, name: str | None = None
    ) -> BufferHandle:
        """Have the stage `parent` read a window that slides along `axis` from a shift buffer.

            for x in range(8):               for x in range(10):
                f(A[x], A[x + 2])     ->         shift(buffer); buffer[2] = A[x]
                                                 if x >= 2:
                                                     f(buffer[0], buffer[2])

        `target` is a tensor or an earlier buffer: reuse along rows gives a line buffer, and reuse
        of that along columns a window. The buffer is always named `<stage>_reuse_<loop depth>`;
        `name` is there for HeteroCL's programs, where it has no effect either.
        """
        tensor, stage, loop = self._placement(target, parent, axis)
        with self._transaction("reuse_at", tensor, stage, loop) as draft:
            draft.only_stage = stage
            within = draft.stage(stage)
            buffer = find_in(draft, tensor, within)
            return BufferHandle.of(reuse_at(draft, buffer, within, draft.loop(stage, loop)))

    def _placement(self, target: object, parent: object, axis: object) -> tuple[str, str, str]:
        """The names of a tensor, a stage and one of its loops."""
        if not isinstance(target, Tensor | BufferHandle | ParameterHandle | str):
            raise DTypeError(
                f"expected a tensor, a buffer or its name, not {type(target).__name__}"
            )
        if not isinstance(axis, Axis | ReduceAxis | str):
            raise DTypeError(
                f"expected an axis or its name, not {type(axis).__name__}",
                hint="pass a handle such as `B.axis[0]`",
            )
        stage = name_of(parent, "stage")
        return name_of(target, "tensor"), stage, self._axis_name(stage, axis)
