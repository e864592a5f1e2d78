"""Running a program's tree in exact arithmetic."""

import itertools
import math

from tests.fuzz.programs import arithmetic
from tests.fuzz.programs.arithmetic import Fault, Undefined, convert, from_bits, to_bits
from tests.fuzz.programs.trees import Node

MAX_STEPS = 500


class _Break(Exception):
    pass


class _Return(Exception):
    pass


def run(program):
    """For each call, the values of every parameter and result. A `Fault` ends the list."""
    state, outcomes = {}, []
    for given in program.calls:
        machine = _Machine(state, {each.text: list(given[each]) for each in program.parameters})
        try:
            machine.run(program.body)
        except Fault as fault:
            return [*outcomes, fault]
        outcomes.append(
            [machine.names[each.text] for each in (*program.parameters, *program.results)]
        )
    return outcomes


class _Machine:
    """`names` maps a tensor to its flat list, a kept expression to its tree, and so on."""

    def __init__(self, state, names):
        self.state, self.names, self.steps = state, names, 0

    def step(self):
        self.steps += 1
        if self.steps > MAX_STEPS:
            raise Undefined("it runs too long")

    def run(self, node):
        about, args = node.about, node.args
        match node.op:
            case "block":
                for each in args:
                    self.run(each)
            case "store":
                value = Node("binary", args, about) if about else args[1]
                self.assign(args[0], value)
            case "keep":
                self.names[about.text] = args[0]
            case "def":
                self.names[about[0].text] = node
            case "scalar":
                self.names[about[0].text] = [convert(self.value(args[0]), about[0].dtype)]
            case "compute" | "update":
                self.fill(node, *about)
            case "constant" | "state":
                tensor, values = about
                data = [convert(each, tensor.dtype) for each in values]
                kept = self.state if node.op == "state" else {}
                self.names[tensor.text] = kept.setdefault(tensor.text, data)
            case "for":
                begin, end, step = (int(self.value(each)) for each in args[:3])
                if step == 0:
                    raise Undefined("a step of 0")
                self.loop((self.bind(about, n) for n in range(begin, end, step)), args[3])
            case "while":
                self.loop(iter(lambda: self.holds(args[0]), False), args[1])
            case "if":
                for n in range(0, len(args), 2):
                    if args[n].op == "block" or self.holds(args[n]):
                        self.run(args[n + (args[n].op != "block")])
                        break
            case "break":
                raise _Break
            case "return":
                raise _Return(*map(self.value, args))
            case "invoke":
                self.call(node)

    def bind(self, name, value):
        self.names[name.text] = value

    def loop(self, passes, body):
        try:
            for _ in passes:
                self.step()
                self.run(body)
        except _Break:
            pass

    def fill(self, node, tensor, *axes):
        if node.op == "compute":
            self.bind(tensor, [None] * math.prod(tensor.shape))
        for position, index in enumerate(itertools.product(*map(range, tensor.shape))):
            self.step()
            for axis, n in zip(axes, index, strict=True):
                self.bind(axis, n)
            if tensor.dtype.fields:
                value = 0
                for each, dtype in reversed(list(zip(node.args, tensor.dtype.fields, strict=True))):
                    value = value << dtype.bits | to_bits(convert(self.value(each), dtype), dtype)
            else:
                value = convert(self.value(node.args[0]), tensor.dtype)
            self.names[tensor.text][position] = value

    def assign(self, target, source):
        value = self.value(source)
        if target.op == "load":
            self.names[target.about.text][self.position(target)] = convert(value, target.dtype)
            return
        if target.op == "field":
            bits = to_bits(convert(value, target.dtype), target.dtype)
        else:
            arithmetic.require(source.dtype.kind == "int")
            bits = to_bits(value, source.dtype)
        word, (low, width) = target.args[0], self.extent(target)
        arithmetic.require(word.op == "load")
        mask = (1 << width) - 1 << low
        changed = to_bits(self.value(word), word.dtype) & ~mask | bits << low & mask
        self.names[word.about.text][self.position(word)] = from_bits(changed, word.dtype)

    def position(self, load):
        position = 0
        for each, extent in zip(load.args, load.about.shape, strict=False):
            index = int(self.value(each))
            if not 0 <= index < extent:
                raise Fault(f"{load.about}[{index}]")
            position = position * extent + index
        return position

    def extent(self, node):
        """The lowest bit and the width of a field, a bit or a slice."""
        word = node.args[0].dtype
        if node.op == "field":
            return sum(each.bits for each in word.fields[: node.about]), node.dtype.bits
        low = int(self.value(node.args[1]))
        width = node.about - low if node.op == "span" else node.dtype.bits
        if width < 1:
            raise Undefined("an empty slice")
        if low < 0 or low + width > word.bits:
            raise Fault(f"bit {low} of {word}")
        return low, width

    def call(self, node):
        self.step()
        definition = self.names[node.about.text]
        values = [
            self.names[each.about.text] if name.shape else convert(self.value(each), name.dtype)
            for name, each in zip(definition.about[1:], node.args, strict=True)
        ]
        for name, value in zip(definition.about[1:], values, strict=True):
            self.bind(name, value)
        try:
            self.run(definition.args[0])
        except _Return as leaving:
            return convert(leaving.args[0], node.dtype) if leaving.args else None
        arithmetic.require(node.dtype is None)
        return None

    def holds(self, node):
        return self.value(node) != 0

    def value(self, node):
        about, args, dtype = node.about, node.args, node.dtype
        match node.op:
            case "literal":
                return int(about) if isinstance(about, bool) else about
            case "name":
                meaning = self.names[about.text]
                return self.value(meaning) if isinstance(meaning, Node) else meaning
            case "load":
                return self.names[about.text][self.position(node)]
            case "call":
                return self.call(node)
            case "binary":
                x, y = map(self.value, args)
                return arithmetic.binary(about, x, args[0].dtype, y, args[1].dtype)
            case "select":
                chosen = self.value(args[1] if self.holds(args[0]) else args[2])
                return (convert if dtype.kind == "float" else arithmetic.held)(chosen, dtype)
            case "and_" | "or_":
                return int((all if node.op == "and_" else any)(map(self.holds, args)))
            case "not_":
                return int(not self.holds(args[0]))
            case "reduce":
                return self.reduce(about, *args)
        return self.unary(node, self.value(args[0]), args[0].dtype)

    def unary(self, node, x, source):
        dtype = node.dtype
        match node.op:
            case "cast":
                return convert(x, dtype)
            case "bitcast":
                return from_bits(to_bits(x, source), dtype)
            case "math":
                return arithmetic.in_float(arithmetic.MATH[node.about], dtype, convert(x, dtype))
            case "negate":
                return -x if dtype.kind == "float" else from_bits(-to_bits(x, dtype), dtype)
            case "invert":
                return from_bits(~to_bits(x, dtype), dtype)
            case "reverse":
                return from_bits(int(f"{to_bits(x, dtype):0{dtype.bits}b}"[::-1], 2), dtype)
        low, width = self.extent(node)
        return from_bits(to_bits(x, source) >> low & (1 << width) - 1, dtype)

    def reduce(self, about, lower, upper, element, where, start=None, step=None):
        dtype = about.dtype
        counts = range(int(self.value(lower)), int(self.value(upper)))
        total = convert(self.value(start) if start else _start(about.kind, dtype), dtype)
        for n in counts:
            self.step()
            self.bind(about.axis, n)
            if not self.holds(where):
                continue
            if step:
                self.bind(about.names[0], element)
                self.bind(about.names[1], total)
                total = self.value(step)
            elif about.kind == "sum":
                total = arithmetic.binary("+", total, dtype, self.value(element), element.dtype)
            else:
                both = arithmetic.common(dtype, element.dtype)
                total = _extreme(
                    about.kind, convert(total, both), convert(self.value(element), both)
                )
            total = convert(total, dtype)
        return total


def _start(kind, dtype):
    if kind == "sum":
        return 0
    if dtype.kind == "float":
        return -math.inf if kind == "max" else math.inf
    return from_bits(dtype.limits[kind == "min"], dtype)


def _extreme(kind, x, y):
    if isinstance(x, float) and (math.isnan(y) or (x == y and repr(x) != repr(y))):
        raise Undefined("the order of NaN and of the two zeros")
    return max(x, y) if kind == "max" else min(x, y)
