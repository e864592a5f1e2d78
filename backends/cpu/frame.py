"""The memory of one call in progress, and what the kernel leaves there for Python."""

from __future__ import annotations

import ctypes
import sys
import threading
from collections.abc import Sequence

import numpy as np

from hcl.backends.cpu import printing
from hcl.backends.cpu.codegen.context import LOG_WORDS, SharedWord, Slot
from hcl.backends.cpu.codegen.sites import Printing, Site, read_values
from hcl.backends.host import memory
from hcl.backends.host.batch import Cancelled
from hcl.dialect.ops import Failure
from hcl.dialect.storage import Data
from hcl.passes.analysis.faults import Fault

_WORD = ctypes.sizeof(ctypes.c_int64)


def allocate(size: int, what: str) -> Data:
    """Zeroed bytes for one of the kernel's regions of memory."""
    return memory.aligned_zeros((size,), np.dtype(np.uint8), f"the kernel's {what}")


class Log:
    """What the kernel has printed and Python has not yet seen. Calling it empties it."""

    def __init__(self, context: ctypes.Array[ctypes.c_int64], sites: Sequence[Site]) -> None:
        self._context = context
        self._sites = sites
        prints = any(isinstance(site.event, Printing) for site in sites)
        self.words = np.zeros(LOG_WORDS if prints else 1, np.uint64)
        self.message: list[str] = []
        self.stopped: threading.Event | None = None  # Ctrl-C reaches only the main thread

    def __call__(self) -> None:
        if self.stopped is not None and self.stopped.is_set():
            self._context[Slot.LOGGED] = 0
            raise Cancelled
        records = memoryview(self.words[: self._context[Slot.LOGGED]].tobytes())
        self._context[Slot.LOGGED] = 0
        output: list[str] = []
        while records:  # each is the number of a site, and then its values
            site = self._sites[int.from_bytes(records[:8], sys.byteorder) - 1]
            assert isinstance(site.event, Printing)
            text = site.event.format
            if site.forms:
                text = printing.convert(text, *read_values(site.forms, records[8:]))
            (self.message if site.event.is_message else output).append(text)
            records = records[8 * (1 + site.words) :]
        if output:
            print("".join(output), end="", flush=True)


class Frame:
    """A context with its arena. One call uses it at a time, and it is kept for the next."""

    def __init__(self, sites: Sequence[Site], arena_bytes: int, arguments: int) -> None:
        self.context = (ctypes.c_int64 * (Slot.ARGUMENTS + arguments))()
        self.board = (ctypes.c_int64 * len(SharedWord))()
        # Each call uses these, and a short kernel takes less time than it would to work them out.
        self.pointer = ctypes.addressof(self.context)
        self.is_open = ctypes.c_int64.from_buffer(self.board, _WORD * SharedWord.OPEN)
        self.logged = ctypes.c_int64.from_buffer(self.context, _WORD * Slot.LOGGED)
        self.helpers: list[Frame] = []  # the frames of helper threads, while none uses them
        self.log = Log(self.context, sites)
        self._sites = sites
        self._arena = allocate(arena_bytes, "intermediate tensors")
        self._details = np.zeros(1 + max((site.words for site in sites), default=0), np.uint64)
        self.context[Slot.ARENA] = memory.address(self._arena)
        self.context[Slot.BOARD] = ctypes.addressof(self.board)
        self.context[Slot.SINK] = id(self.log)
        self.context[Slot.LOG] = memory.address(self.log.words)
        self.context[Slot.DETAILS] = memory.address(self._details)
        self.board[SharedWord.DETAILS_BYTES] = self._details.nbytes

    def conclude(self, status: int) -> None:
        """Report why the kernel stopped at the site numbered `status`."""
        site = self._sites[status - 1]
        message = "".join(self.log.message)
        if isinstance(site.event, Fault):
            values = read_values(site.forms, memoryview(self._details.tobytes()))
            raise site.event.error(values, site.line)
        assert isinstance(site.event, Failure)
        if (error := printing.error_for(site.event, message, site.line)) is not None:
            raise error
        print(message, end="", flush=True)
