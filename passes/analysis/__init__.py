"""What is known of a program without running it.

- `nest`: `Nest.of(op)` lists the loops, accesses and effects within an op, through calls too.
- `scope`: `Scope.around(op)` bounds, simplifies and decides affine expressions where an op stands.
- `conditions`: the formulas that guards and domains are made of.
- `dependences`: what a loop carries and what a new order would break, each with a witness.
- `reductions`: updates of one element, and whether their order matters.
- `bounds`: accesses that are surely within their buffer, or surely not.
- `sequences`: whether two nests visit the same elements in one order, as a stream needs.
- `footprints`: the elements that accesses touch in a loop, and how they slide with its counter.
- `coverage`: the elements that an iteration is sure to write, and to write before it reads them.
- `solver`: the only module that imports islpy.
"""
