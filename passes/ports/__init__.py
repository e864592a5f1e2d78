"""The boundary between a kernel and its host.

`placement` parts the program in two. `layout` says how each tensor that crosses lies in the words
of its port, and `words` builds the code that moves them. `kernel` gives the accelerator its ports,
and `host` has the rest of the program call it through them.
"""
