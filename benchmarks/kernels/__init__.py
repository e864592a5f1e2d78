"""The kernels. Each is a pair of files that hold four versions of one computation.

`NAME.py` has
  `SIZES` and `SMALL`: the sizes to time, and awkward little ones to test;
  `arguments(rng, **sizes)`: the inputs and then the zeroed outputs, as hcl arrays;
  `design(**sizes)`: the hcl schedule;
  `loops(*raw arrays)`: plain integer loops, for Numba;
  `draw(rng)`, if it is also timed on seeded shapes: those sizes;
  `SCHEDULES`, if it is also timed as scheduled for hardware: what `design(schedule=)` takes.

`NAME.cpp` defines `kernel`, in AMD's types if `AP_TYPES` is defined and else in integers tuned for
the vectoriser, without intrinsics. Each size is a macro in capitals, so g++ knows what hcl knows.
The tuned version must be right for every input, and may only ever be made faster.
"""
