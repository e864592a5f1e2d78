"""`hcl.Partition`."""

from enum import IntEnum


class Partition(IntEnum):
    """How `partition` deals the elements of a dimension to banks."""

    Complete = 0  # a bank for each
    Block = 1  # runs of neighbours
    Cyclic = 2  # in turn
