"""What a loop would be like as a vector: whether it can be one, and what each op would cost."""

from __future__ import annotations

from collections.abc import Iterable
from functools import cached_property
from itertools import takewhile

from hcl.backends.cpu.codegen import floats, gathers, memory
from hcl.backends.cpu.codegen.plan import ALARM, THREADED, Plan
from hcl.dialect import ops, views
from hcl.dialect.affine import variables_of
from hcl.dialect.encoding import Value
from hcl.dialect.integers import ceil_div
from hcl.dialect.types import INDEX, Float
from hcl.dialect.views import Access, Buffer, Loop, Operation

GATHER_COST = 4
"""The cost of loading or storing one lane by itself."""

_FLOAT_DIVISION = 5  # of integers, with the conversions
_MAX_OPS = 2000  # the time to compile grows with the copies that are made of these
_MAX_PRIVATE_BYTES = 1 << 16  # in each lane
_SCALAR_ONLY = (views.WHILE_OP, views.CALL_OP, ops.BREAK.name)
_DIVISIONS = (ops.DIV.name, ops.FLOORDIV.name, ops.REM.name)


def access_cost(step: int | None, is_store: bool, lanes: int, bits: int, plan: Plan) -> float:
    """The instructions to load or store elements of `bits` bits that lie `step` apart."""
    if step == 1:
        return plan.registers(lanes, bits)
    if not step or abs(step) > memory.MAX_SHUFFLED_STRIDE:
        return GATHER_COST * lanes
    if is_store and (step < 0 or not plan.has_masks(bits)):
        return GATHER_COST * lanes
    return min(2 * plan.registers(lanes, bits * abs(step)), GATHER_COST * lanes)


class LaneView:
    """The ops of `loop`, with one iteration in each lane."""

    def __init__(self, loop: Loop, plan: Plan) -> None:
        self.loop = loop
        self.plan = plan
        self.ops = views.walk(loop.op)[1:]
        self._strides: dict[Access, int | None] = {}
        self._varies: dict[Operation, bool] = {}

    @cached_property
    def varying(self) -> set[Value]:
        """The values that may differ between lanes, and the buffers that each lane owns."""
        found = {self.loop.counter}
        # Each question to MLIR is slow, and every round would ask the same ones.
        rows = [(op, op.name, list(op.operands), list(op.results)) for op in self.ops]
        size = 0
        while size < len(found):  # a store may make the loads before it vary
            size = len(found)
            masked: set[Operation] = set()  # the stores that only some lanes reach
            for op, name, operands, results in rows:
                reads_varying = not found.isdisjoint(operands)
                if name == ops.STORE.name:
                    buffer = operands[1]
                    if (reads_varying or op in masked) and self.defines(buffer):
                        found.add(buffer)
                elif reads_varying:
                    found.update(op.parent.results if name == "scf.yield" else results)
                    if name == views.IF_OP:
                        masked.update(views.walk(op, ops.STORE.name))
        return found

    @cached_property
    def locals(self) -> list[Buffer]:
        return [Buffer(op.result) for op in self.ops if op.name == ops.ALLOC.name]

    @cached_property
    def private(self) -> list[Buffer]:
        """The locals whose contents differ between lanes."""
        return [buffer for buffer in self.locals if buffer.value in self.varying]

    @cached_property
    def shared(self) -> dict[Buffer, list[Access]]:
        """The accesses to each buffer that is declared outside the loop."""
        found: dict[Buffer, list[Access]] = {}
        for op in self.ops:
            if op.name in (ops.LOAD.name, ops.STORE.name) and ALARM not in op.attributes:
                found.setdefault(Access(op).buffer, []).append(Access(op))
        return {buffer: group for buffer, group in found.items() if not self.defines(buffer.value)}

    def defines(self, value: Value) -> bool:
        """Whether `value` comes from an op within the loop."""
        return views.owner(value) in self._members

    @cached_property
    def _members(self) -> set[Operation]:
        return set(self.ops)

    def loops_around(self, op: Operation) -> list[Loop]:
        """The loops between `op` and the vector."""
        around = takewhile(lambda parent: parent != self.loop.op, views.ancestors(op))
        return [Loop(parent) for parent in around if parent.name in views.FOR_OPS]

    @property
    def private_bytes(self) -> int:
        return sum(map(self.plan.size, self.private))

    @cached_property
    def widest(self) -> int:
        """The bits of the widest number that differs between lanes."""
        held = (self.plan.element(buffer).bits for buffer in self.private)
        return max([self.widest_of(self.varying), *held])

    def widest_of(self, values: Iterable[Value]) -> int:
        numbers = (v for v in self.varying.intersection(values) if not views.is_buffer(v))
        return max([8, *(self.plan.form(v).bits for v in numbers if views.type_of(v) != INDEX)])

    def is_possible(self) -> bool:
        """Whether the code generator can write the loop as a vector, at a bearable size."""
        return (
            len(self.ops) <= _MAX_OPS
            and all(map(self._allows, self.ops))
            and self.widest <= 64
            and self.private_bytes <= _MAX_PRIVATE_BYTES
        )

    def _allows(self, op: Operation) -> bool:
        if op.name in views.FOR_OPS:
            limits = variables_of([*Loop(op).lower, *Loop(op).upper])
            return self.varying.isdisjoint(limits) and THREADED not in op.attributes
        row = ops.OPS.get(op.name)
        if row is None or row is ops.ALLOC or not self.varies(op):
            return op.name not in _SCALAR_ONLY
        if row in (ops.LOAD, ops.STORE):
            return self.plan.element(Access(op).buffer).bits <= 64
        if any(self.plan.form(operand).bits > 64 for operand in op.operands):
            return False
        calls_library = row.function not in (None, *floats.EXACT_FUNCTIONS)
        return not (calls_library and isinstance(views.type_of(op.result), Float))

    def varies(self, op: Operation) -> bool:
        """Whether `op` must be a vector instruction."""
        if op not in self._varies:
            self._varies[op] = self._differs(op)
        return self._varies[op]

    def _differs(self, op: Operation) -> bool:
        if op.name == ops.STORE.name:
            return op.operands[1] in self.varying or not self.defines(op.operands[1])
        return not self.varying.isdisjoint(op.results)

    def stride(self, access: Access) -> int | None:
        """The elements from the address of one lane to the next, or None if it takes a gather."""
        if access not in self._strides:
            self._strides[access] = self._stride(access)
        return self._strides[access]

    def _stride(self, access: Access) -> int | None:
        flat = memory.flat_index(access)
        step = memory.stride(flat, self.loop.counter, self.varying.__contains__)
        if access.buffer.value in self.varying:
            return 1 if step == 0 else None
        return step

    def _access_cost(self, access: Access, lanes: int, registers: int) -> float:
        step = self.stride(access)
        buffer = access.buffer
        is_lookup = step is None and not access.is_store and buffer.value not in self.varying
        if is_lookup and gathers.is_table(buffer, self.plan):
            pieces = ceil_div(self.plan.size(buffer), gathers.PIECE)
            return 2 * pieces * self.plan.registers(lanes, 8)
        if step == 1:
            return registers
        return access_cost(step, access.is_store, lanes, self.plan.element(buffer).bits, self.plan)

    def cost(self, op: Operation, lanes: int, registers: int) -> float:
        """The instructions for `op` itself, if `lanes` lanes fill `registers` registers."""
        if not self.varies(op) or op.name == ops.ALLOC.name or ALARM in op.attributes:
            return 1
        if op.name in (ops.LOAD.name, ops.STORE.name):
            return self._access_cost(Access(op), lanes, registers)
        if op.name not in _DIVISIONS or self.plan.form(op.result).kind != "int":
            return registers
        dividend, divisor = map(self.plan.ranges.of, op.operands)
        if divisor.is_point:
            return registers
        through = floats.form_for_quotient(dividend, divisor)
        return _FLOAT_DIVISION * self.plan.registers(lanes, through.bits) if through else 3 * lanes
