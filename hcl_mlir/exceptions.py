"""The exception classes of `hcl`, where HeteroCL programs look for them."""

from hcl.dialect.errors import (
    APIError,
    APIWarning,
    AssertError,
    DeviceError,
    DSLError,
    DTypeError,
    DTypeWarning,
    HCLDeprecationWarning,
    HCLError,
    HCLException,
    HCLNotImplementedError,
    HCLValueError,
    HCLWarning,
    MLIRLimitationError,
    PassWarning,
    TensorError,
)

__all__ = [
    "APIError",
    "APIWarning",
    "AssertError",
    "DSLError",
    "DTypeError",
    "DTypeWarning",
    "DeviceError",
    "HCLDeprecationWarning",
    "HCLError",
    "HCLException",
    "HCLNotImplementedError",
    "HCLValueError",
    "HCLWarning",
    "MLIRLimitationError",
    "PassWarning",
    "TensorError",
]
