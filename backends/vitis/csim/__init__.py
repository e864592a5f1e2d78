"""C simulation: the emitted C++, compiled against AMD's headers and called like the simulator."""

from hcl.backends.vitis.csim.function import compile_module, compile_modules

__all__ = ["compile_module", "compile_modules"]
