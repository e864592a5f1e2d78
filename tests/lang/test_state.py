"""A receiver's blocks, each of which must carry its state from one call to the next."""

import numpy as np
import pytest

import hcl

SAMPLE = hcl.Fixed(16, 14)
TAPS = np.round(np.hanning(9) / 4 * 2**14) / 2**14
SINE = np.trunc(np.sin(np.arange(256) * 2 * np.pi / 256) * 2**14) / 2**14
STEP, RATE = 0x1234_5679, 8
SIGNAL = np.random.default_rng(0).integers(-(2**14), 2**14, 4096) / 2**14


def oscillator(X):
    phase, sine = hcl.state((), "phase", "uint32", init=5), hcl.const_tensor(SINE, "sine", SAMPLE)

    def sample(i):
        phase.v += STEP
        return sine[phase.v[24:32]]

    return hcl.compute(X.shape, sample, "wave", SAMPLE)


def mixer(X):
    wave = oscillator(X)
    return hcl.compute(X.shape, lambda i: X[i] * wave[i], "mixed", SAMPLE)


def cic(X):
    word = hcl.Fixed(22, 14)  # the integrators wrap, and the combs undo it
    sums, delayed = hcl.state((2,), "sums", word), hcl.state((2,), "delayed", word)

    def output(i):
        with hcl.for_(0, RATE) as k:
            sums[0] += X[RATE * i + k]
            sums[1] += sums[0]
        comb = hcl.scalar(sums[1] - delayed[0], "comb", word)
        result = hcl.scalar(comb.v - delayed[1], "result", word)
        delayed[0], delayed[1] = sums[1], comb.v
        return result.v

    return hcl.compute((X.shape[0] // RATE,), output, "decimated", word)


def fir(X):
    line, taps = hcl.state((9,), "line", SAMPLE), hcl.const_tensor(TAPS, "taps", SAMPLE)

    def output(i):
        with hcl.for_(8, 0, -1) as k:
            line[k] = line[k - 1]
        line[0] = X[i]
        r = hcl.reduce_axis(0, 9)
        return hcl.sum(line[r] * taps[r], r)

    return hcl.compute(X.shape, output, "filtered", hcl.Fixed(32, 28))


WAVE = SINE[((5 + STEP * np.arange(1, 4097)) % 2**32) >> 24]
EXPECTED = {
    oscillator: WAVE,
    mixer: np.floor(SIGNAL * WAVE * 2**14) / 2**14,
    cic: np.convolve(SIGNAL, np.convolve(np.ones(RATE), np.ones(RATE)))[RATE - 1 : 4096 : RATE],
    fir: np.convolve(SIGNAL, TAPS)[:4096],
}


def receiver(X):
    return tuple(block(X) for block in EXPECTED)


@pytest.mark.parametrize("target", [None, "csim"])
def test_sixteen_short_calls_equal_one_long_one_and_reset_starts_again(target):
    def build(length):
        return hcl.build(
            hcl.create_schedule([hcl.placeholder((length,), "X", SAMPLE)], receiver), target
        )

    short = build(256)
    for _ in range(2):
        calls = [short(part) for part in SIGNAL.reshape(16, 256)]
        for position, expected in enumerate(EXPECTED.values()):
            assert (np.concatenate([call[position].asnumpy() for call in calls]) == expected).all()
        short.reset()
    for result, expected in zip(build(4096)(SIGNAL), EXPECTED.values(), strict=True):
        assert (result.asnumpy() == expected).all()


def test_state_is_static_in_cpp():
    code = hcl.build(hcl.create_schedule([hcl.placeholder((8,), "X", SAMPLE)], fir), "vhls")
    assert "static ap_fixed<16, 2> line[9]" in code
