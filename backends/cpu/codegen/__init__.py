"""From a module in integer form to the text of LLVM IR."""
