"""Our module for a framework is loaded only once that framework follows an operand."""

from types import ModuleType

from ._arrays import framework_of


def tracker_of(*operands: object) -> ModuleType | None:
    """`_torch` or `_jax`, each of which has `apply` and `apply_matrix`."""
    framework = framework_of(*operands)
    if framework == "torch":
        from . import _torch

        return _torch
    if framework == "jax":
        from . import _jax

        return _jax
    return None
