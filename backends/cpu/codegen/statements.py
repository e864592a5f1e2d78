"""Blocks, loops, branches, calls and output."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from functools import partial, reduce

from mlir import ir

from hcl.backends.cpu.codegen import buffers, memory, numbers, sharing, shuffles, sites, transposing
from hcl.backends.cpu.codegen.code import BIT, I64, POINTER, Form, LLVMValue, constant, vector
from hcl.backends.cpu.codegen.context import CONTEXT, INTERRUPTED, POLL_WORK
from hcl.backends.cpu.codegen.linking import Base, Linked, post_bases
from hcl.backends.cpu.codegen.plan import ALARM, FOLDS, LANES, ROLLED, THREADED, TRANSPOSES
from hcl.backends.cpu.codegen.scope import FunctionScope, Lanes
from hcl.dialect import ops, views
from hcl.dialect.module import TOP
from hcl.dialect.ops import Failure, Predicate
from hcl.dialect.views import Access, Loop, Operation
from hcl.passes.analysis.scope import Level

_OUTLINED_WORK = 4096  # a call costs nothing beside this
_UNBRANCHED_OPS = 40  # so few run under their mask, without a test of whether any lane is on
_MIN_STRETCH = 64  # iterations between polls; with fewer, each iteration counts its own work


def block(scope: FunctionScope, source: ir.Block) -> None:
    for op in views.operations(source):
        for buffer, size in scope.translation.arena.cleared.get(op, ()):
            buffers.clear_if_inherited(scope, buffer, size)
        if _is_outlined(scope, op):
            _outline(scope, op)
        else:
            _RULES.get(op.name, numbers.compute)(scope, op)


def _is_outlined(scope: FunctionScope, op: Operation) -> bool:
    """Whether `op` gets a function of its own, which keeps the time to compile linear."""
    if scope.lanes is not None:
        return False
    if op.name in (*views.FOR_OPS, views.WHILE_OP):
        return scope.parent is None and not scope.exits and _is_in_top(op)
    if op.name != views.STAGE_OP or scope.translation.work.total(op) < _OUTLINED_WORK:
        return False
    return bool(scope.exits) and not views.walk(op, ops.BREAK.name)


def _is_in_top(op: Operation) -> bool:
    return views.Function(list(views.ancestors(op))[-1]).name == TOP


def _outline(scope: FunctionScope, op: Operation) -> None:
    inner = FunctionScope(scope.translation, scope)
    _RULES[op.name](inner, op)
    scope.call(inner.outline("stage"), [scope.get(value) for value in inner.parameters])


def _stage(scope: FunctionScope, op: Operation) -> None:
    block(scope, views.blocks(op)[0])


def _for(scope: FunctionScope, op: Operation) -> None:
    code = scope.code
    loop = Loop(op)
    if LANES in op.attributes:
        _vector(scope, loop)
        return
    if FOLDS in op.attributes:
        _fold(scope, loop)
        return
    if TRANSPOSES in op.attributes and transposing.copy_rows(scope, loop):
        return
    start = reduce(partial(code.extreme, "max"), map(scope.index, loop.lower))
    end = reduce(partial(code.extreme, "min"), map(scope.index, loop.upper))
    if THREADED in op.attributes:
        _shared(scope, loop, start, end)
    else:
        _range(scope, loop, start, end)


def _vector(scope: FunctionScope, loop: Loop) -> None:
    """Write the body once, for all lanes. Idle lanes repeat the counter of the last one in use."""
    count = loop.trip_count
    assert count is not None and scope.lanes is None
    scope.lanes = Lanes(loop.counter, count)
    scope.values[loop.counter] = vector([min(n, count - 1) for n in range(scope.width)], I64)
    block(scope, loop.body)
    scope.lanes = None


def _fold(scope: FunctionScope, loop: Loop) -> None:
    """Write the body once, with the total of each vector of partial results for its element."""
    assert loop.trip_count is not None
    body = views.operations(loop.body)
    loads = [op for op in body if loop.counter in list(op.operands)]
    rows = []
    for buffer in (Access(load).buffer for load in loads):
        form = scope.plan.element(buffer).across(loop.trip_count)
        rows.append(scope.code.load(scope.get(buffer.value), form))
    operator = ops.OPS[views.attribute(loop.op, FOLDS)]
    totals = shuffles.totals(scope.code, rows, operator, scope.plan.register_bits)
    scope.values.update(zip((load.result for load in loads), totals, strict=True))
    for op in body:
        if op not in loads:
            _RULES.get(op.name, numbers.compute)(scope, op)


def _shared(scope: FunctionScope, loop: Loop, start: LLVMValue, end: LLVMValue) -> None:
    """Make `loop` a function over a range, and have the threads call it."""
    code = scope.code
    inner = FunctionScope(scope.translation, scope)
    inner.is_shared = True
    if lanes := scope.lanes:
        inner.lanes = Lanes(lanes.counter, lanes.used, private=dict(lanes.private))
        inner.values[lanes.counter] = scope.get(lanes.counter)
    bounds = [inner.code.fresh(I64), inner.code.fresh(I64)]
    _range(inner, loop, *bounds)
    name = inner.outline("range", bounds)
    forms = [parameter.form for parameter in inner.parameters.values()]
    task = sharing.task_for(scope.translation, name, forms)
    captured = sharing.capture(code, [scope.get(value) for value in inner.parameters])
    with code.when(code.compare(Predicate.LT, start, end)):
        scope.call(sharing.SHARE, [task, captured, start, end])


def _range(scope: FunctionScope, loop: Loop, start: LLVMValue, end: LLVMValue) -> None:
    """Write the iterations of `loop` from `start` to `end`, with polls if they can take long."""
    code = scope.code
    op = loop.op
    work = scope.translation.work
    scope.exits.append(code.label())
    if work.polls(op):
        # Poll between stretches of the loop, so that the loop itself stays plain.
        cost = work.unpolled(op)
        stretch = max(POLL_WORK // cost, 1)
        nested = any(map(work.polls, views.walk(op, *views.FOR_OPS, views.WHILE_OP)[1:]))
        if nested or stretch < _MIN_STRETCH or Level.of(op).may_stop_early:
            _iterations(scope, loop, start, end, cost)
        else:
            with code.counting(start, end, stretch, rolled=True) as first:
                left = code.binary("sub", end, first).read_as(signed=False)
                count = code.extreme("min", left, stretch)
                _iterations(scope, loop, first, code.binary("add", first, count))
                scope.spend(code.binary("mul", count, cost))
    else:
        _iterations(scope, loop, start, end)
    after = scope.exits.pop()
    code.jump(after, after)


def _iterations(
    scope: FunctionScope, loop: Loop, start: LLVMValue, end: LLVMValue, cost: int = 0
) -> None:
    with scope.code.counting(start, end, rolled=ROLLED in loop.op.attributes) as counter:
        scope.values[loop.counter] = counter
        if cost:
            scope.spend(cost)
        block(scope, loop.body)


def _while(scope: FunctionScope, op: Operation) -> None:
    code = scope.code
    test, body = views.blocks(op)
    head = code.label()
    after = code.label()
    scope.exits.append(after)
    code.jump(head, head)
    scope.spend(scope.translation.work.unpolled(op))
    block(scope, test)
    code.branch(scope.get(views.terminator(test).operands[0]), code.label(), after)
    block(scope, body)
    code.jump(head, scope.exits.pop())


def _if(scope: FunctionScope, op: Operation) -> None:
    code = scope.code
    sides = views.blocks(op)
    condition = scope.get(op.operands[0])
    if condition.form.lanes > 1:
        _masked_if(scope, op, condition)
        return
    forms = [scope.plan.form(result) for result in op.results]
    otherwise = code.label()
    after = code.label()
    code.branch(condition, code.label(), otherwise if len(sides) > 1 else after)
    ends = [code.label() for _ in sides]
    # Each side is left open at its end, and the block that is written next is started.
    following_blocks = [otherwise, ends[0]] if len(sides) > 1 else [ends[0]]
    yields = []
    for side, end, following in zip(sides, ends, following_blocks, strict=True):
        block(scope, side)
        yields.append(yielded(scope, side, forms))
        code.jump(end, following)
    # Only now is it known which results differ between lanes.
    widths = [max(value.form.lanes for value in values) for values in zip(*yields, strict=True)]
    arrivals = []
    for values, end, following in zip(yields, ends, [*ends[1:], after], strict=True):
        arrivals.append((list(map(code.spread, values, widths)), end))
        code.jump(after, following)
    for at, result in enumerate(op.results):
        scope.values[result] = code.merge([(values[at], label) for values, label in arrivals])


def _masked_if(scope: FunctionScope, op: Operation, condition: LLVMValue) -> None:
    """Run each side for the lanes that take it, if any do."""
    code = scope.code
    lanes = scope.lanes
    assert lanes is not None
    forms = [scope.plan.form(result) for result in op.results]
    outer = lanes.mask
    results = []
    # The second side starts from the variables as they were, so it need not wait for the first.
    variables = _variables_of_both_sides(scope, op)
    kept = [code.load(*variable) for variable in variables]
    for is_else, side in enumerate(views.blocks(op)):
        if is_else:
            kept = [_exchange(scope, at, old) for (at, _), old in zip(variables, kept, strict=True)]
        mask = code.binary("xor", condition, is_else)
        lanes.mask = mask = code.binary("and", outer or lanes.live, mask)
        if _is_cheap_and_harmless(scope, side):
            block(scope, side)
            results.append(yielded(scope, side, forms))
            continue
        busy = code.call(f"llvm.vector.reduce.or.{mask.form.suffix}", BIT, [mask])
        skipped = code.block
        with code.when(busy):
            block(scope, side)
            values = yielded(scope, side, forms)
            ran = code.block
        idle = map(scope.idle, op.results, (value.form for value in values))
        pairs = zip(values, idle, strict=True)
        results.append([code.merge([(value, ran), (other, skipped)]) for value, other in pairs])
    lanes.mask = outer
    for (address, form), first in zip(variables, kept, strict=True):
        code.store(code.select(condition, first, code.load(address, form)), address)
    for result, *sides in zip(op.results, *results, strict=True):
        scope.values[result] = code.select(condition, *sides)


def _variables_of_both_sides(scope: FunctionScope, op: Operation) -> list[tuple[LLVMValue, Form]]:
    """The address and the form of each variable of the lanes that both sides of `op` store to."""
    assert scope.lanes is not None
    sides = [
        [Access(inner).buffer for inner in views.operations(side) if inner.name == ops.STORE.name]
        for side in views.blocks(op)
    ]
    both = dict.fromkeys(buffer for side in sides[1:] for buffer in side if buffer in sides[0])
    return [
        (scope.get(buffer.value), scope.plan.element(buffer).across(scope.width))
        for buffer in both
        if buffer.value in scope.lanes.private and math.prod(buffer.shape) == 1
    ]


def _exchange(scope: FunctionScope, address: LLVMValue, value: LLVMValue) -> LLVMValue:
    """Store `value`, and give what it replaces."""
    replaced = scope.code.load(address, value.form)
    scope.code.store(value, address)
    return replaced


def _is_cheap_and_harmless(scope: FunctionScope, side: ir.Block) -> bool:
    """Whether `side` may as well run when no lane takes it."""
    within = [op for statement in views.operations(side) for op in views.walk(statement)]
    accesses = (Access(op) for op in within if op.name in (ops.LOAD.name, ops.STORE.name))
    return (
        len(within) <= _UNBRANCHED_OPS
        and not any(op.name in views.FOR_OPS or ALARM in op.attributes for op in within)
        and all(map(scope.plan.can_speculate, accesses))
    )


def yielded(scope: FunctionScope, source: ir.Block, forms: Sequence[Form]) -> list[LLVMValue]:
    """What the terminator of `source` passes on."""
    pairs = zip(views.terminator(source).operands, forms, strict=True)
    return [scope.code.resize(scope.get(value), form) for value, form in pairs]


def declared_form(value: ir.Value) -> Form:
    """How a value passes between functions."""
    return POINTER if views.is_buffer(value) else Form.of(views.type_of(value))


def symbol(function: str) -> str:
    """A name that is legal in LLVM and is no library's, whatever the user called the function."""
    return f"function.{function.encode().hex()}"


def _call(scope: FunctionScope, op: Operation) -> None:
    code = scope.code
    if fragment := scope.translation.linked.get(views.callee_name(op)):
        _call_fragment(scope, op, fragment)
        return
    arguments = [code.resize(scope.get(value), declared_form(value)) for value in op.operands]
    forms = [declared_form(result) for result in op.results]
    places = [code.stack(8 * sites.words(form)) for form in forms]
    scope.call(symbol(views.callee_name(op)), [*arguments, *places])
    for result, form, place in zip(op.results, forms, places, strict=True):
        scope.values[result] = code.resize(code.load(place, form), scope.plan.form(result))


def _call_fragment(scope: FunctionScope, op: Operation, fragment: Linked) -> None:
    """Give a fragment its places in the program's regions and sites, and call it."""
    translation = scope.translation
    layout = translation.layout
    buffers = list(op.operands)
    lent = buffers.pop() if fragment.layout.borrowed else None
    bases = {
        Base.LENT: 0 if lent is None else translation.arena.offsets[lent],
        Base.IS_INHERITED: int(lent in translation.arena.sharing),
        Base.ARENA: layout.arena.include(fragment.layout.arena),
        Base.STATE: layout.include_state(fragment.layout),
        Base.CONSTANTS: layout.constants.include(fragment.layout.constants),
        Base.SITES: len(translation.sites),
    }
    translation.sites += fragment.sites
    post_bases(scope.code, bases)
    pointers = ", ".join(["ptr"] * (1 + len(buffers)))
    translation.unit.functions[fragment.symbol] = f"declare i32 @{fragment.symbol}({pointers}) #0"
    scope.call(fragment.symbol, list(map(scope.get, buffers)))


def _compare_indices(scope: FunctionScope, op: Operation) -> None:
    sides = views.indices_of(op)
    lhs, rhs = (scope.exact(side, scope.index_bits(*sides)) for side in sides)
    predicate = Predicate(views.attribute(op, "predicate"))
    scope.values[op.result] = scope.code.compare(predicate, lhs, rhs)


def _print(scope: FunctionScope, op: Operation) -> None:
    code = scope.code
    values = [scope.get(operand) for operand in op.operands]
    printing = sites.Printing(views.attribute(op, "format"), "message" in op.attributes)
    number = scope.site(printing, op, values)
    words = sum(sites.words(value.form) for value in values)
    place = code.call("hcl.record", POINTER, [CONTEXT, number, constant(words, I64)])
    with code.when(code.compare(Predicate.EQ, place, LLVMValue("null", POINTER)), rare=True):
        code.leave(f"ret i32 {INTERRUPTED}")
    sites.write_values(code, values, place)


_RULES: dict[str, Callable[[FunctionScope, Operation], None]] = {
    **dict.fromkeys(views.FOR_OPS, _for),
    **dict.fromkeys(views.BUFFER_OPS, buffers.declare),
    # These two are written out wherever they are used.
    **dict.fromkeys((ops.CONSTANT.name, ops.INDEX.name), lambda scope, op: None),
    views.WHILE_OP: _while,
    views.IF_OP: _if,
    views.STAGE_OP: _stage,
    views.CALL_OP: _call,
    ops.LOAD.name: memory.load,
    ops.STORE.name: memory.store,
    ops.INDEX_CMP.name: _compare_indices,
    ops.PRINT.name: _print,
    ops.FAIL.name: lambda scope, op: scope.stop(Failure(views.attribute(op, "kind")), op),
    ops.BREAK.name: lambda scope, op: scope.code.jump(scope.exits[-1]),
}
