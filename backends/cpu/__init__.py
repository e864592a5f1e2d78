"""The simulator: native code through LLVM."""
