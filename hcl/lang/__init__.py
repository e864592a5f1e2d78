"""Traced values, statements and the tracer."""
