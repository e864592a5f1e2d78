import pytest

import hcl
from hcl.backends.cpu import compile_module
from hcl.backends.cpu.jit import Processor
from hcl.backends.cpu.tuning import (
    blocking,
    pairing,
    peeling,
    privatisation,
    sliding,
    speculation,
    threads,
    trimming,
)
from hcl.backends.cpu.tuning.base import Tuning

EAGER = [
    (blocking, "_MIN_ROUNDS", 0),
    (speculation, "_MIN_WORK", 0),
    (pairing, "_MIN_ROUNDS", 0),
    (peeling, "_MIN_TRIPS", 0),
    (peeling, "_MIN_WORK", 0),
    (peeling, "_BORDER", 2),
    (sliding, "_LINE_BYTES", 128),
    (sliding, "_MIN_STRETCH", 8),
    (privatisation, "_MIN_ROUNDS", 0),
    (trimming, "_MIN_ELEMENTS", 0),
    (threads, "_CALL_WORK", 0),
    (threads, "_LOOP_WORK", 0),
]


@pytest.fixture
def eager(monkeypatch):
    """Tune even the smallest loops."""
    for setting in EAGER:
        monkeypatch.setattr(*setting)


@pytest.fixture
def run(eager, monkeypatch):
    """Give a kernel's result on this CPU and on lesser ones, and keep the steps that acted."""
    rewritten = Tuning.rewritten

    def watch(tuning, by):
        run.steps.add(by)
        rewritten(tuning, by)

    def run(kernel, *inputs):
        ports = [hcl.placeholder(x.shape, dtype=str(x.dtype)) for x in inputs]
        module = hcl.lower(hcl.create_schedule(ports, kernel), integer=True)
        first, *others = (
            compile_module(module, tune=True, processor=each)(*inputs).asnumpy()
            for each in (Processor.host(), Processor("generic", "+sse2" * Processor.host().is_x86))
        )
        assert all((first == other).all() for other in others)
        return first

    run.steps = set()
    monkeypatch.setattr(Tuning, "rewritten", watch)
    return run
