"""A module as short Python-like text, for people. Nothing reads it back.

Expressions are written where they are used, unless a statement comes in between. The casts that
lose nothing, and those into the type of the tensor that is stored to, are left out.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from mlir import ir

from hcl.dialect import extents, ops, views
from hcl.dialect.affine import Affine
from hcl.dialect.directives import Binding
from hcl.dialect.encoding import Value
from hcl.dialect.modes import Overflow, Rounding
from hcl.dialect.module import Module
from hcl.dialect.ops import Effect
from hcl.dialect.types import BOOL, INDEX
from hcl.dialect.views import Access, Buffer, BufferKind, Function, Loop, Operation, Stream

# Python's precedence, loosest first. What is not listed is an atom.
_RANKS = {
    symbol: rank
    for rank, symbols in enumerate(
        (
            "if",
            "or",
            "and",
            "not",
            "< <= > >= == !=",
            "|",
            "^",
            "&",
            "<< >>",
            "+ -",
            "* / // %",
            "~",
        )
    )
    for symbol in symbols.split()
}
_ATOM = len(_RANKS)
_ON_CONDITIONS = {"&": "and", "|": "or", "^": "!=", "~": "not"}
_LONGEST = 100  # a longer expression gets a name


@dataclass(frozen=True)
class _Text:
    text: str
    rank: int = _ATOM

    def within(self, rank: int) -> str:
        return self.text if self.rank >= rank else f"({self.text})"


def loop_nest(module: Module) -> str:
    """Each function of `module`, with its loops, buffers and directives."""
    return "\n\n".join(_Printer().function(function) for function in module.functions)


class _Printer:
    def __init__(self) -> None:
        self.lines: list[str] = []
        self.texts: dict[Value, _Text] = {}
        self.temporaries = 0

    def function(self, function: Function) -> str:
        parameters = []
        for value in function.parameters:
            self.texts[value] = _Text(views.name_of(value))
            plain = views.is_number(value)
            parameters.append(
                f"{views.name_of(value)}: {views.type_of(value)}" if plain else _declaration(value)
            )
        self.write(0, f"def {function.name}({', '.join(parameters)}):")
        for directive in _each_directive(function.op):
            self.write(1, f"# {directive}")
        for value in function.parameters:
            if directives := _directives(value):
                self.write(1, f"# {views.name_of(value)}: {directives}")
        self.block(function.body, 1, "return")
        return "\n".join(self.lines)

    def write(self, depth: int, text: str, site: Operation | Value | None = None) -> None:
        directives = "" if site is None else _directives(site)
        self.lines.append("    " * depth + text + (f"  # {directives}" if directives else ""))

    def block(self, block: ir.Block, depth: int, ending: str = "") -> None:
        """Write the statements of `block`, then `ending` and the values that it yields."""
        before = len(self.lines)
        self.statements(block, depth)
        if yielded := list(views.terminator(block).operands):
            self.write(depth, f"{ending} {self.listed(yielded)}")
        if len(self.lines) == before:
            self.write(depth, "pass")

    def statements(self, block: ir.Block, depth: int) -> None:
        body = views.operations(block)
        # Each op with the statement that it comes just before, or is.
        runs = {views.terminator(block): len(body)}
        run = len(body)
        for position, op in reversed(list(enumerate(body))):
            run = runs[op] = run if _is_expression(op) else position
        for op in body:
            if op.name == ops.CAST.name and (size := extents.Profile.on(op)):
                self.texts[op.result] = _Text(str(size))
                continue
            if not _is_expression(op):
                self.statement(op, depth)
                continue
            text = self.expression(op)
            users = views.users(op.result)
            is_near = all(runs.get(_seen_from(block, user)) == runs[op] for user in users)
            is_near &= not any(user.name == ops.INDEX.name for user in users)
            is_cheap = len(users) == 1 or op.name == ops.LOAD.name or text.rank == _ATOM
            is_fixed = op.name in (ops.CONSTANT.name, ops.INDEX.name, ops.INDEX_CMP.name)
            if is_fixed or (is_near and is_cheap and len(text.text) <= _LONGEST):
                self.texts[op.result] = text
            else:
                self.write(depth, f"{self.name_results(op)} = {text.text}")

    def statement(self, op: Operation, depth: int) -> None:
        name, blocks = op.name, views.blocks(op)
        if name in views.FOR_OPS:
            loop = Loop(op)
            self.texts[loop.counter] = _Text(loop.name)
            limits = [self.bound("max", loop.lower), self.bound("min", loop.upper)]
            shown = ", ".join(limits[limits[0] == "0" :])
            self.write(depth, f"for {loop.name} in range({shown}):", op)
            self.block(loop.body, depth + 1)
        elif name == views.WHILE_OP:
            self.while_loop(op, depth)
        elif name == views.IF_OP:
            results = f"{self.name_results(op)} ="
            for heading, block in zip(
                (f"if {self.listed(op.operands)}:", "else:"), blocks, strict=False
            ):
                self.write(depth, heading)
                self.block(block, depth + 1, results)
        elif name == views.STAGE_OP:
            self.write(depth, f"with stage({views.name_of(op)!r}):", op)
            bound = (each for each in views.walk(op) if Binding.key in each.attributes)
            own = (each for each in bound if _stage_of(each) == op)
            for binding in dict.fromkeys(map(_directives, own)):
                self.write(depth + 1, f"# {binding}")
            self.block(blocks[0], depth + 1)
        elif name in views.BUFFER_OPS:
            self.texts[op.result] = _Text(views.name_of(op))
            kind = Buffer(op.result).kind
            contents = "" if kind is BufferKind.LOCAL else f" = {kind}(...)"
            self.write(depth, _declaration(op.result) + contents, op)
        elif name == ops.FIFO.name:
            self.texts[op.result] = _Text(views.name_of(op))
            self.write(depth, f"{_declaration(op.result)} = fifo(depth={Stream(op.result).depth})")
        elif name == ops.POP.name:
            self.write(depth, f"{self.name_results(op)} = pop({self.listed(op.operands)})")
        elif name == ops.STORE.name:
            self.write(depth, f"{self.element(Access(op))} = {self.listed(op.operands[:1])}")
        elif name == views.CALL_OP:
            call = f"{views.callee_name(op)}({self.listed(op.operands)})"
            self.write(depth, f"{self.name_results(op)} = {call}" if len(op.results) else call, op)
        elif name == ops.PRINT.name:
            values = "".join(f" % {self.texts[each].within(_ATOM)}" for each in op.operands)
            self.write(depth, f"print({views.attribute(op, 'format')!r}{values})")
        elif name == ops.BREAK.name:
            self.write(depth, "break")
        else:
            self.write(depth, f"{name.removeprefix('hcl.')}({self.listed(op.operands)})")

    def while_loop(self, op: Operation, depth: int) -> None:
        test, body = views.blocks(op)
        heading = len(self.lines)
        self.write(depth, "while True:", op)
        self.statements(test, depth + 1)
        condition = self.texts[views.terminator(test).operands[0]]
        if len(self.lines) == heading + 1:
            self.lines.pop()
            self.write(depth, f"while {condition.text}:", op)
        else:
            self.write(depth + 1, f"if not {condition.within(_RANKS['not'])}: break")
        self.block(body, depth + 1)

    def expression(self, op: Operation) -> _Text:
        name = op.name
        if name == ops.CONSTANT.name:
            return _Text(_constant(op.result))
        if name == ops.LOAD.name:
            return _Text(self.element(Access(op)))
        if name == ops.INDEX.name:
            return self.affine(views.indices_of(op)[0])
        if name == ops.INDEX_CMP.name:
            return _infix(views.attribute(op, "predicate"), *map(self.affine, views.indices_of(op)))
        operands = [self.texts[operand] for operand in op.operands]
        if name == views.IF_OP:
            for block in views.blocks(op):
                for inner in views.operations(block):
                    self.texts[inner.result] = self.expression(inner)
                operands.append(self.texts[views.terminator(block).operands[0]])
        if name in (views.IF_OP, ops.SELECT.name):
            test, on_true, on_false = (each.within(_RANKS["or"]) for each in operands)
            return _Text(f"{on_true} if {test} else {on_false}", _RANKS["if"])
        if name == ops.CAST.name:
            return operands[0] if _goes_without_saying(op) else _Text(_cast(op, operands[0].text))
        symbol = {ops.CMP.name: views.attribute(op, "predicate"), ops.FLOORDIV.name: "//"}.get(
            name, ops.OPS[name].symbol
        )
        if symbol is None:
            return _Text(f"{name.removeprefix('hcl.')}({self.listed(op.operands)})")
        if views.type_of(op.operands[0]) == BOOL:
            symbol = _ON_CONDITIONS.get(symbol, symbol)
        if len(operands) == 2:
            return _infix(symbol, *operands)
        prefix, rank = ("not ", _RANKS["not"]) if symbol == "not" else (symbol, _RANKS["~"])
        return _Text(prefix + operands[0].within(rank), rank)

    def affine(self, expression: Affine) -> _Text:
        text = expression.format(lambda variable: self.texts[variable].within(_ATOM))
        is_atom = expression.is_constant or expression.as_variable() is not None
        return _Text(text, _ATOM if is_atom else _RANKS["+"])

    def index(self, expression: Affine) -> str:
        variable = expression.as_variable()
        return (self.affine(expression) if variable is None else self.texts[variable]).text

    def bound(self, choice: str, expressions: Sequence[Affine]) -> str:
        text = ", ".join(map(self.index, expressions))
        return text if len(expressions) == 1 else f"{choice}({text})"

    def element(self, access: Access) -> str:
        subscripts = ", ".join(map(self.index, access.indices))
        return access.buffer.name + (f"[{subscripts}]" if subscripts else "")

    def listed(self, values: Sequence[Value]) -> str:
        return ", ".join(self.texts[value].text for value in values)

    def name_results(self, op: Operation) -> str:
        for result in op.results:
            self.texts[result] = _Text(f"_{self.temporaries}")
            self.temporaries += 1
        return self.listed(op.results)


def _is_expression(op: Operation) -> bool:
    """Whether `op` only gives a value. An `scf.if` counts while its arms are short."""
    if op.name == views.IF_OP:
        arms = [inner for block in views.blocks(op) for inner in views.operations(block)]
        is_short = len(op.results) == 1 and len(arms) <= 16
        return is_short and all(map(_is_expression, arms))
    row = ops.OPS.get(op.name)
    return row is not None and row.effect in (Effect.NONE, Effect.FAULT, Effect.READ)


def _seen_from(block: ir.Block, user: Operation) -> Operation:
    """`user`, or the conditional expression of `block` that it is part of."""
    for op in (user, *views.ancestors(user)):
        if op.block == block:
            return op if _is_expression(op) else user
    return user


def _infix(symbol: str, lhs: _Text, rhs: _Text) -> _Text:
    rank = _RANKS[symbol]
    chains = rank == _RANKS["<"]  # Python reads `a < b < c` as two comparisons
    return _Text(f"{lhs.within(rank + chains)} {symbol} {rhs.within(rank + 1)}", rank)


def _constant(value: Value) -> str:
    raw, dtype = views.constant_of(value), views.type_of(value)
    if dtype == BOOL:
        return str(bool(raw))
    if not isinstance(raw, int):
        return str(raw)
    if raw.bit_length() > 512:
        return f"{raw:#x}" + (f" / 2**{dtype.fracs}" if dtype.fracs else "")
    return str(raw / 2**dtype.fracs if dtype.fracs else raw)


def _goes_without_saying(cast: Operation) -> bool:
    source, target = views.type_of(cast.operands[0]), views.type_of(cast.result)
    is_stored = all(user.name == ops.STORE.name for user in views.users(cast.result))
    return is_stored or INDEX in (source, target) or views.is_lossless(cast)


def _cast(cast: Operation, operand: str) -> str:
    modes = [m for m in views.modes_of(cast) if m not in (Rounding.TRN, Overflow.WRAP)]
    arguments = [str(views.type_of(cast.result)), operand, *(repr(m.value) for m in modes)]
    return f"cast({', '.join(arguments)})"


def _declaration(value: Value) -> str:
    if views.is_stream(value):
        word = Stream(value).type
        lanes = f", {word.lanes}" if word.lanes > 1 else ""
        return f"{views.name_of(value)}: Stream[{word.element}{lanes}]"
    buffer = Buffer(value)
    return f"{buffer.name}: {buffer.declared}{list(extents.shape_of(buffer)) or ''}"


def _stage_of(op: Operation) -> Operation:
    return next(each for each in views.ancestors(op) if each.name == views.STAGE_OP)


def _directives(site: Operation | Value) -> str:
    return ", ".join(_each_directive(site))


def _each_directive(site: Operation | Value) -> list[str]:
    """Every directive on `site`, of whatever kind, as `pipeline(interval=1)`."""
    shown = []
    for key in views.hcl_attributes(site):
        entries = views.attribute(site, key)
        for fields in entries if isinstance(entries, tuple) else ():
            if isinstance(fields, dict):
                own = {n: v for n, v in fields.items() if v and n not in ("origin", "is_default")}
                given = ", ".join(f"{name}={value!r}" for name, value in own.items())
                shown.append(key.removeprefix("hcl.") + (f"({given})" if given else ""))
    return shown
