"""A kernel that runs in this process."""

from __future__ import annotations

import contextlib
import ctypes
import threading
from collections.abc import Sequence

from hcl.backends.cpu.codegen.context import DONE, Slot
from hcl.backends.cpu.codegen.program import Program
from hcl.backends.cpu.codegen.runtime import ENTRY
from hcl.backends.cpu.frame import Frame, allocate
from hcl.backends.cpu.jit import Library
from hcl.backends.host import memory
from hcl.backends.host.function import BuiltFunction
from hcl.dialect.signature import Argument
from hcl.dialect.storage import Data

# PYFUNCTYPE keeps the GIL, and raises an exception that the kernel leaves pending.
_Entry = ctypes.PYFUNCTYPE(ctypes.c_int32, ctypes.c_void_p)


class Simulator(BuiltFunction):
    """Several threads may call it at once. If it keeps state, they take turns."""

    def __init__(self, signature: tuple[Argument, ...], program: Program, image: bytes) -> None:
        super().__init__(signature)
        layout = program.layout
        self._sites = program.sites
        self._arena_bytes = layout.arena.size
        self._library = Library(image, [ENTRY])
        self._entry = _Entry(self._library.address(ENTRY))
        self._constants = allocate(layout.constants.size, "constants")
        layout.constants.fill(self._constants)
        self._initial = layout.state
        self._state = allocate(layout.state.size, "state")
        self._initial.fill(self._state)
        self._turn = threading.RLock() if layout.state.size else contextlib.nullcontext()
        self._idle: list[Frame] = []

    def reset(self) -> None:
        with self._turn:
            self._state.fill(0)
            self._initial.fill(self._state)

    def _run(self, buffers: Sequence[Data]) -> None:
        with self._turn:
            try:
                frame = self._idle.pop()
            except IndexError:
                frame = self._new_frame()
            context = frame.context
            context[Slot.ARGUMENTS :] = list(map(memory.address, buffers))
            try:
                try:
                    status = self._entry(context)
                finally:
                    if context[Slot.LOGGED]:
                        frame.log()
                if status != DONE:
                    frame.conclude(status)
            finally:
                frame.log.message.clear()
                self._idle.append(frame)

    def _new_frame(self) -> Frame:
        frame = Frame(self._sites, self._arena_bytes, len(self.signature))
        frame.context[Slot.STATE] = memory.address(self._state)
        frame.context[Slot.CONSTANTS] = memory.address(self._constants)
        return frame
