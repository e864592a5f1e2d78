import itertools

import numpy as np

import hcl
from hcl.dialect.directives import Banking
from hcl.passes.schedule.banks import reshaped_banks
from tests.passes.schedule.programs import add_one, assert_gives, refused, scheduled

SHAPES = [(24,), (4, 6), (6, 4), (2, 12), (2, 3, 4), (4, 1, 6), (3, 2, 4), (2, 2, 6)]


def partitions(shape):
    def of(dim, extent):
        some = [Banking(dim, kind, n) for kind in ("block", "cyclic") for n in range(2, extent)]
        return [None, *[Banking(dim)] * (extent > 1), *some]

    for choice in itertools.product(*itertools.starmap(of, enumerate(shape, 1))):
        yield [each for each in choice if each]


def sharing(banks, shape):
    """Whether each two elements, in row-major order, are in one bank."""
    same = np.ones((24, 24), bool)
    for each in banks:
        index, extent = np.indices(shape)[each.dim - 1].ravel(), shape[each.dim - 1]
        factor = each.factor or extent
        bank = index // -(-extent // factor) if each.kind == "block" else index % factor
        same &= bank[:, None] == bank
    return same


def test_a_reshaped_partition_keeps_the_same_elements_together():
    kept = 0
    for old, new in itertools.permutations(SHAPES, 2):
        for banks in partitions(old):
            if (moved := reshaped_banks(banks, old, new)) is not None:
                assert (sharing(banks, old) == sharing(moved, new)).all(), (old, banks, new)
                kept += 1
    assert kept > 500


def test_reshape_follows_a_partition_if_the_new_shape_can_express_it():
    s, (a,) = scheduled(add_one, (4, 6))
    s.partition("S", hcl.Partition.Cyclic, dim=2, factor=3)
    with refused(s, "no partition of the shape"):
        s.reshape("S", (6, 4))
    s.reshape("S", (8, 3))
    assert "variable=S type=complete dim=2" in hcl.build(s, "vhls")
    assert_gives(s, [a], (a + 1).reshape(8, 3))
