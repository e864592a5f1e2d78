"""What is known while one LLVM function is written: where values are, and how to stop."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

from hcl.backends.cpu.codegen import sites
from hcl.backends.cpu.codegen.arena import Arena
from hcl.backends.cpu.codegen.code import (
    BIT,
    I32,
    I64,
    POINTER,
    Code,
    Form,
    LLVMValue,
    Unit,
    constant,
    integer,
    native_bits,
    vector,
)
from hcl.backends.cpu.codegen.context import CONTEXT, DONE, Slot, slot
from hcl.backends.cpu.codegen.layout import Layout
from hcl.backends.cpu.codegen.linking import Base, Linked, load_base
from hcl.backends.cpu.codegen.plan import Plan, padded
from hcl.backends.cpu.codegen.sites import Printing, Site
from hcl.backends.cpu.codegen.work import Work
from hcl.dialect import ops, views
from hcl.dialect.affine import Affine, FloorDiv, Mod, variables_of
from hcl.dialect.encoding import Value
from hcl.dialect.ops import Failure, Predicate
from hcl.dialect.views import Buffer, Operation
from hcl.passes.analysis.faults import Fault

_MAX_OPTIMISED = 15_000  # instructions in one function: LLVM's time grows with their square


@dataclass
class Translation:
    """What all the functions of one module share."""

    plan: Plan
    work: Work
    arena: Arena  # the start of `layout.arena`, or what a fragment borrows
    is_fragment: bool
    linked: Mapping[str, Linked]  # the fragments that it calls, by the functions that stand in
    unit: Unit = field(default_factory=Unit)
    layout: Layout = field(default_factory=Layout)
    sites: list[Site] = field(default_factory=list)  # numbered from 1


@dataclass
class Lanes:
    """The loop whose iterations are being written as the lanes of a vector."""

    counter: Value
    used: int
    mask: LLVMValue | None = None  # the lanes that get here, within a branch
    private: dict[Value, LLVMValue | None] = field(default_factory=dict)
    """The buffers that each lane has its own of, and the mask under which each was declared."""

    @property
    def count(self) -> int:
        """The length of the vector. Lanes past the `used` ones touch only their own buffers."""
        return padded(self.used)

    @property
    def live(self) -> LLVMValue:
        """The mask of the lanes that are used."""
        return vector([lane < self.used for lane in range(self.count)], BIT)


class FunctionScope:
    """One LLVM function. A value of `parent` that it uses becomes a parameter."""

    def __init__(self, translation: Translation, parent: FunctionScope | None = None) -> None:
        self.translation = translation
        self.plan = translation.plan
        self.code = Code(translation.unit)
        self.parent = parent
        self.values: dict[Value, LLVMValue] = {}
        self.parameters: dict[Value, LLVMValue] = {}
        self.exits: list[str] = []  # where `hcl.break` goes, for each open loop
        self.lanes: Lanes | None = None
        self.is_shared: bool = parent is not None and parent.is_shared  # may run on many threads

    @property
    def width(self) -> int:
        return self.lanes.count if self.lanes else 1

    def varies(self, value: Value) -> bool:
        """Whether `value` differs between lanes."""
        return value in self.values and self.values[value].form.lanes > 1

    def get(self, value: Value) -> LLVMValue:
        """The LLVM value of `value`. Constants and indices are written out at each use."""
        if (translated := self.values.get(value)) is not None:
            return translated
        source = views.definition(value)
        if source is not None and source.name == ops.INDEX.name:
            return self.exact(views.affine_of(value))
        if (number := views.constant_of(value)) is not None:
            return constant(number, self.plan.form(value))
        assert self.parent is not None
        translated = self.parent.get(value)
        return (
            translated
            if translated.is_constant
            else self.parameter(value, self.code.fresh(translated.form))
        )

    def idle(self, value: Value, form: Form) -> LLVMValue:
        """`value` in lanes that do not compute it. It is in range, for later ops rely on that."""
        span = None if form.kind == "float" else self.plan.ranges.of(value)
        number = 0 if span is None or 0 in span else span.low
        return self.code.spread(constant(number, form), form.lanes)

    def parameter(self, value: Value, translated: LLVMValue) -> LLVMValue:
        self.values[value] = self.parameters[value] = translated
        return translated

    def define(self, name: str, extra: Sequence[LLVMValue] = ()) -> None:
        """Finish the function. It takes the context, its parameters, then `extra`."""
        self._add(name, self._text("", extra))

    def outline(self, stem: str, extra: Sequence[LLVMValue] = ()) -> str:
        """Finish it as one that is never inlined, and give its name. Equal ones become one."""
        text = self._text("noinline", extra)
        name = self.translation.unit.name_for(stem, text)
        self._add(name, text)
        return name

    def _add(self, name: str, text: str) -> None:
        self.translation.unit.functions[name] = f"define internal i32 @{name}{text}"

    def _text(self, attributes: str, extra: Sequence[LLVMValue]) -> str:
        """All of the definition that follows its name."""
        self.code.do(f"ret i32 {DONE}")
        if self.code.size > _MAX_OPTIMISED:
            attributes = "noinline optnone"
        listed = [str(CONTEXT)]
        for value, translated in self.parameters.items():
            promises = self._promises(Buffer(value)) if views.is_buffer(value) else ""
            listed.append(f"{translated.form} {promises}{translated.text}")
        listed += map(str, extra)
        return f"({', '.join(listed)}) {attributes} #0 {{\n{self.code.body}\n}}"

    def _promises(self, buffer: Buffer) -> str:
        """The attributes of a pointer parameter, which let LLVM move its loads and stores."""
        size = self.plan.size(buffer)
        if not size:
            return ""
        if self.plan.may_be_short(buffer):
            return "noalias "
        # `writable` lets LLVM store a value back unchanged, which another thread would see.
        writable = "" if self.is_shared else "writable "
        return f"noalias {writable}dereferenceable({size}) "

    # Indices

    def index(self, expression: Affine) -> LLVMValue:
        return self.code.resize(self.exact(expression), I64)

    def exact(self, expression: Affine, bits: int = 0) -> LLVMValue:
        """An affine expression in a form that holds all its values: of `bits` bits, if given."""
        code = self.code
        form = integer(bits or self.index_bits(expression), signed=True)
        total = None
        for term, coefficient in expression.terms.items():
            part = self._divided(term) if isinstance(term, FloorDiv | Mod) else self.get(term)
            part = code.resize(part, form)
            if coefficient != 1:
                part = code.binary("mul", part, coefficient)
            total = part if total is None else code.binary("add", total, part)
        if total is None:
            return constant(expression.constant, form)
        return code.binary("add", total, expression.constant) if expression.constant else total

    def index_bits(self, *expressions: Affine) -> int:
        """The width in which to compute indices. In a vector, a narrow one fills more lanes."""
        least = 16 if self.lanes and any(map(self.varies, variables_of(expressions))) else 64
        spans = map(self.plan.ranges.span, expressions)
        return native_bits(max(least, *(span.signed_bits for span in spans)))

    def _divided(self, term: FloorDiv | Mod) -> LLVMValue:
        """A quotient or a remainder that rounds down, in the cheapest way its range allows."""
        code = self.code
        dividend = self.exact(term.dividend, self.index_bits(term.dividend, Affine(term.divisor)))
        span = self.plan.ranges.span(term.dividend)
        if isinstance(term, FloorDiv) and span.low >= 0 and span.high < 2 * term.divisor:
            return code.resize(code.compare(Predicate.GE, dividend, term.divisor), dividend.form)
        if span.low >= 0:
            return code.binary("urem" if isinstance(term, Mod) else "udiv", dividend, term.divisor)
        sign = code.shift_right(dividend, dividend.form.bits - 1)  # `~(~x // d)` floors
        quotient = code.binary("udiv", code.binary("xor", dividend, sign), term.divisor)
        quotient = code.binary("xor", quotient, sign)
        if isinstance(term, FloorDiv):
            return quotient
        return code.binary("sub", dividend, code.binary("mul", quotient, term.divisor))

    # Stopping

    def site(
        self, event: Printing | Fault | Failure, op: Operation, values: Sequence[LLVMValue]
    ) -> LLVMValue:
        """Add a site, and give its number within the whole program."""
        known = self.translation.sites
        known.append(Site(event, views.line_of(op), tuple(value.form for value in values)))
        if self.translation.is_fragment:
            return self.code.binary("add", load_base(self.code, Base.SITES), len(known))
        return constant(len(known), I64)

    def stop(self, event: Fault | Failure, op: Operation, values: Sequence[LLVMValue] = ()) -> None:
        """Return the number of a new site, and leave `values` for its error."""
        if values:
            details = self.code.load(slot(self.code, Slot.DETAILS), POINTER)
            sites.write_values(self.code, values, details)
        self.code.leave(f"ret {self.code.resize(self.site(event, op, values), I32)}")

    def stop_if(
        self, bad: LLVMValue, fault: Fault, op: Operation, values: Sequence[LLVMValue] = ()
    ) -> None:
        with self.code.when(bad, rare=True):
            self.stop(fault, op, values)

    def call(self, name: str, arguments: Sequence[LLVMValue] = ()) -> None:
        """Call a generated function, and stop if it did."""
        status = self.code.call(name, I32, [CONTEXT, *arguments])
        with self.code.when(self.code.compare(Predicate.NE, status, DONE), rare=True):
            self.code.leave(f"ret {status}")

    def spend(self, work: LLVMValue | int) -> None:
        """Account for `work`, and give Ctrl-C its turn when enough has been done."""
        code = self.code
        gauge = slot(code, Slot.FUEL)
        fuel = code.binary("sub", code.load(gauge, I64), work)
        code.store(fuel, gauge)
        with code.when(code.compare(Predicate.LT, fuel, 0), rare=True):
            self.call("hcl.poll")
