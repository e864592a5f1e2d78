"""Coding: each three bytes become four characters of Base64."""

import hcl
from benchmarks.kernels.common import noise, zeros

Byte = hcl.UInt(8)
Group = hcl.UInt(24)
ALPHABET = b"ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/"
SIZES = {"groups": 65536}
SMALL = {"groups": 71}


def arguments(rng, groups):
    return [noise(rng, (3 * groups,), Byte), zeros((4 * groups,), Byte)]


def design(groups):
    @hcl.kernel
    def encode(data: Byte[3 * groups], text: Byte[4 * groups]):
        alphabet: Byte[64] = list(ALPHABET)
        for g in range(groups):
            word: Group = 0
            for k in range(3):
                word = (word << 8) | data[3 * g + k]
            for k in range(4):
                text[4 * g + k] = alphabet[(word >> (18 - 6 * k)) & 63]

    return hcl.create_schedule(encode)
