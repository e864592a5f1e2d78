import pytest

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
