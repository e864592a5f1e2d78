"""`hcl.fit_types`: the narrowest fixed-point types that meet an error bound."""

from hcl.tools.fit.fit import fit_types

__all__ = ["fit_types"]
