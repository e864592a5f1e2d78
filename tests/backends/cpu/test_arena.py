import copy
from functools import reduce

import numpy as np
import pytest

import hcl
from hcl.dialect.types import BufferType
from tests.backends.cpu import kernels

N = 1 << 15


def chain(A):
    for step in range(8):
        A = hcl.compute((N,), lambda i: A[i] + A[N - 1 - i] + step, f"S{step}", f"int{20 + step}")
    return A


@pytest.mark.parametrize("outlined", [False, True])
def test_a_chain_needs_room_for_two_of_its_tensors(outlined):
    s = hcl.create_schedule([hcl.placeholder((N,), "A", "int8")], chain)
    for stage in hcl.match(chain, "S") if outlined else ():
        s[stage].outline()
    f, a = hcl.build(s), np.arange(N) % 100
    assert f.memory == f.memory.arena == 2 * 4 * N
    expected = a
    for step in range(8):
        expected = expected + expected[::-1] + step
    for _ in range(2):
        assert (f(a).asnumpy() == expected).all()


def test_a_tensor_that_is_needed_later_or_on_the_next_pass_keeps_its_bytes():
    def kernel(A):
        kept = hcl.compute((N,), lambda i: A[i] * 3, "kept")
        total = hcl.compute((N,), lambda i: 0, "total")
        with hcl.for_(0, 3) as k:
            first = hcl.compute((N,), lambda i: kept[i] + k, "first")
            second = hcl.compute((N,), lambda i: first[N - 1 - i], "second")
            third = hcl.compute((N,), lambda i: second[N - 1 - i], "third")
            hcl.update(total, lambda i: total[i] + third[i])
        return total

    f, a = hcl.build(hcl.create_schedule([hcl.placeholder((N,))], kernel)), np.arange(N)
    assert f.memory.arena == 3 * 4 * N
    assert (f(a).asnumpy() == 9 * a + 3).all()


def test_memory_counts_state_and_large_constants():
    def kernel(A):
        table, seen = hcl.const_tensor(np.arange(N), dtype="int16"), hcl.state((64,), dtype="int8")
        seen[A[0] & 63] += 1
        return hcl.scalar(table[A[0] & (N - 1)] + seen[0])

    memory = hcl.build(hcl.create_schedule([hcl.placeholder((1,))], kernel)).memory
    assert (memory.constants, memory.state, int(memory)) == (2 * N, 64, 2 * N + 64)
    assert repr(copy.deepcopy(memory)) == repr(memory)


def test_a_local_that_nothing_uses_is_not_cleared():
    module, builder, (result,) = kernels.kernel(((1,), hcl.Int(20)))
    _, used = (builder.alloc(name, BufferType((N,), hcl.Int(20))) for name in ("idle", "used"))
    builder.store(builder.constant(7, hcl.Int(20)), used, [5])
    builder.store(builder.load(used, [5]), result, [0])
    f, found = kernels.compiled(module), [0]
    f(found)
    assert (found, f.memory.arena) == ([7], 4 * N)


def test_a_lane_that_is_masked_off_takes_no_subscript_from_inherited_bytes():
    size = 8192

    @hcl.def_()
    def keys_of(x, table, out):
        keys = hcl.placeholder((size,), "keys", hcl.UInt(17))
        with hcl.for_(0, size) as i:
            with hcl.if_(x[i] > 0):
                keys[i] = x[i] * 3
                with hcl.for_(0, 16) as k:
                    out[i] = out[i] * 3 + table[keys[i]] * k
            with hcl.else_():
                keys[i] = 1
        return keys

    def kernel(x, table):
        junk = hcl.compute((size,), lambda i: x[i] + 0x7F7F0000, "junk", "int32")
        out = hcl.compute((size,), lambda i: junk[size - 1 - i] >> 30, "out", "int32")
        keys = keys_of(x, table, out)
        return hcl.compute((size,), lambda i: out[i] + keys[i], "both", "int32")

    x, table = np.arange(size) % 3 - 1, np.full(1 << 17, 2)
    ports = [hcl.placeholder(given.shape, dtype="int16") for given in (x, table)]
    result = hcl.build(hcl.create_schedule(ports, kernel))(x, table)
    taken = reduce(lambda total, k: total * 3 + 2 * k, range(16), 1)
    assert (result.asnumpy() == np.where(x > 0, taken + 3, 1 + 1)).all()
