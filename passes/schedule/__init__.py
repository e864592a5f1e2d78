"""Schedule primitives: checked rewrites, one to a file."""
