"""The `hcl` MLIR dialect: number types, errors, ops, and the tools to read and write them."""
