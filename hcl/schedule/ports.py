"""The primitives that shape the boundary between the accelerator and its host."""

from __future__ import annotations

import numbers
from typing import cast, get_args

from hcl.backends.vitis.devices import FPGA, Memory
from hcl.dialect import views
from hcl.dialect.directives import Boundary, FreeRunning, Interface, PortMode, Transfer
from hcl.dialect.errors import ScheduleError
from hcl.dialect.module import Module
from hcl.passes.ports.placement import check_placement, split, tensors_of_top
from hcl.passes.ports.rules import check_ports
from hcl.passes.schedule.draft import Draft, listing
from hcl.schedule.core import ScheduleCore, count_of, name_of


class PortPrimitives(ScheduleCore):
    """The methods of `Schedule` that act on the kernel's ports."""

    def interface(
        self,
        tensor: object,
        mode: str,
        width: int | None = None,
        bank: Memory | int | str | None = None,
        last: str | bool | None = None,
        user: str | bool | None = None,
    ) -> None:
        """Choose the port of an argument, or of a tensor that `to` moves between the devices.

        `mode` is "m_axi", "axis", "axilite" or "ram". `width` packs elements into words of so many
        bits. `bank` is the memory behind an `m_axi` port, such as `target.xcel.HBM[3]`. On an
        `axis` port, `last` and `user` are "row", "frame" or False: TLAST is set on the word that
        ends one, and TUSER on the word that starts one. TLAST marks frames unless told otherwise.
        """
        name = name_of(tensor, "tensor")
        if not isinstance(mode, str) or mode not in get_args(PortMode):
            hint = f"choose from {listing(get_args(PortMode))}"
            raise ScheduleError(f"there is no kind of port named {mode!r}", hint=hint)
        chosen = Interface(
            cast(PortMode, mode),
            None if width is None else count_of(width, "`width`"),
            None if bank is None else bank_name(bank),
            _boundary(mode == "axis" if last is None else last, "last"),
            _boundary(user, "user"),
        )
        shown = {"width": chosen.width, "bank": chosen.bank, "user": chosen.user}
        # The history leaves out what is False, so that has another spelling.
        shown["last"] = None if last is None else chosen.last or "never"
        with self._transaction("interface", name, mode, **shown) as draft:
            chosen.put_on(draft.buffer(name).value)
            kernel = split(draft.module).xcel
            ports = [views.name_of(each) for each in kernel.top.parameters]
            if name not in ports:
                hint = f"choose one of {listing(ports)}, or move it with `to` first"
                raise draft.refuse(name, "it does not enter or leave the accelerator", hint)
            check_ports(kernel)

    def free_running(self) -> None:
        """Have a kernel of only streams take frame after frame, with no control port."""
        with self._transaction("free_running") as draft:
            FreeRunning().put_on(draft.module.top.op)
            check_ports(split(draft.module).xcel)

    @property
    def xcel_module(self) -> Module:
        """The stages that run on the accelerator."""
        return split(self.module).xcel

    @property
    def host_module(self) -> Module:
        """The stages that run on the host, around a call of `kernel`, whose body is left out."""
        return split(self.module).without_kernel()


def transfer(draft: Draft, name: str, moved: Transfer) -> None:
    """Record that the tensor `name` crosses between the devices."""
    buffer = draft.buffer(name)
    if buffer not in tensors_of_top(draft.module):
        reason = "it lives within one stage or function, and only whole stages are placed"
        raise draft.refuse(name, reason, "move a tensor that passes between stages")
    others = [e for e in Transfer.all_on(buffer.value) if e.to != moved.to]
    Transfer.set_all(buffer.value, [*others, moved])
    check_placement(draft.module)


def bank_name(bank: object) -> str:
    """A bank as text, such as `HBM[3]`. A number alone is a bank of the default memory."""
    if isinstance(bank, Memory) and isinstance(bank.device, FPGA) and not bank.on_chip:
        return bank.kind if bank.channel is None else f"{bank.kind}[{bank.channel}]"
    if isinstance(bank, numbers.Integral):
        return f"DRAM[{count_of(bank, 'a bank', least=0)}]"
    if not isinstance(bank, str) or not bank.isprintable():
        raise ScheduleError(
            "a bank is one of the accelerator's off-chip memories",
            hint='pass target.xcel.HBM[3], "HBM[3]", or a number',
        )
    return bank


def _boundary(given: object, option: str) -> Boundary | None:
    if given is None or isinstance(given, bool):
        return "frame" if given else None
    if not isinstance(given, str) or given not in ("row", "frame", "never"):
        raise ScheduleError(f'`{option}` must be "row", "frame" or False, not {given!r}')
    return None if given == "never" else cast(Boundary, given)
