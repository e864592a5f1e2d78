"""Print the tables of docs/estimates.md: `python -m benchmarks.estimates`."""

from benchmarks.estimates.compare import compare, tables

print(tables(compare()))
