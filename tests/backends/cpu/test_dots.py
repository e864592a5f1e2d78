"""The dot products of bytes, on any host: each instruction is replaced by what its manual says."""

import numpy as np
import pytest

import hcl
from hcl.backends.cpu import compile_module, compiler
from hcl.backends.cpu.jit import Processor
from tests.backends.cpu.imitation import CALL, DOTS, compile_or_imitate

FEATURES = {
    "vpdpbusd": "+avx2,+avxvnni",
    "sdot": "+neon,+dotprod",
    "udot": "+neon,+dotprod",
    "usdot": "+neon,+dotprod,+i8mm",
}


@pytest.mark.parametrize("is_along", [True, False], ids=["along", "across"])
@pytest.mark.parametrize("instruction", DOTS)
def test_products_of_bytes_are_exact_by_each_instruction(instruction, is_along, eager, monkeypatch):
    used = set()

    def compile_for_host(text, *options):
        used.update(name.split(".")[2] for _, name in CALL.findall(text))
        return compile_or_imitate(text, *options)

    def product(a, b):
        k = hcl.reduce_axis(0, 403)

        def element(i, j):
            return hcl.sum(a[i, k] * (b[j, k] if is_along else b[k, j]), k, dtype="int32")

        return hcl.compute((7, columns), element, dtype="int32")

    dtypes = DOTS[instruction]
    columns = 3 if is_along else 53
    shapes = [(7, 403), (columns, 403) if is_along else (403, columns)]
    rng = np.random.default_rng(0)
    a, b = (
        rng.choice(np.array([np.iinfo(dtype).min, np.iinfo(dtype).max, 3], dtype), shape)
        for shape, dtype in zip(shapes, dtypes, strict=True)
    )
    ports = [hcl.placeholder(x.shape, dtype=str(x.dtype)) for x in (a, b)]
    module = hcl.lower(hcl.create_schedule(ports, product), integer=True)
    monkeypatch.setattr(compiler, "compile_object", compile_for_host)
    processor = Processor("imitated", FEATURES[instruction])
    f = compile_module(module, tune=True, processor=processor, threads=1)
    assert (f(a, b).asnumpy() == a.astype(int) @ (b.T if is_along else b).astype(int)).all()
    assert used & DOTS.keys() == {instruction}
