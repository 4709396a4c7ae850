"""What describes a solver: the text of its config, and the inputs that are not text."""

from __future__ import annotations

from collections.abc import Mapping
from numbers import Integral
from typing import Any, TypeAlias

import numpy as np

from . import _core
from ._arrays import Array, copy_on_host, library_of, scalar_for
from ._matrix import widened
from ._operator import Operator
from ._sparse import is_sparse

Config: TypeAlias = "str | Mapping[str, Any]"
"""A text such as "cg(pc=amg, rtol=1e-10)", or {"kind": "cg", "pc": "amg", "rtol": 1e-10}."""


def _number(key: str, value: Any) -> bool | int | float:
    if isinstance(value, bool | np.bool_):
        return bool(value)
    if isinstance(value, Integral) and abs(int(value)) < 2**63:
        return int(value)
    if isinstance(value, str) or hasattr(value, "__float__"):
        return float(value)
    raise TypeError(f"{key} is of type {type(value).__name__}; expected a number")


def keys_of(**options: Any) -> dict[str, bool | int | float]:
    """Those that were given, as the core takes them."""
    return {key: _number(key, value) for key, value in options.items() if value is not None}


def text_of(config: Config, depth: int = 1) -> str:
    if isinstance(config, str):
        return config
    if not isinstance(config, Mapping):
        raise TypeError(f"config is of type {type(config).__name__}; expected a str or a dict")
    if depth > _core.max_depth:
        raise ValueError(f"config has more than {_core.max_depth} levels")
    entries = []
    for key, value in config.items():
        if isinstance(value, str | Mapping) and key != "kind":
            entries.append(f"{key}={text_of(value, depth + 1)}")
        elif value is not None and key != "kind":
            entries.append(f"{key}={str(_number(key, value)).lower()}")
    return f"{config.get('kind', 'auto')}({', '.join(entries)})"


#: Entries. The rows of a larger matrix come from memory, and slices are then the faster.
_MOST_CACHED = 1 << 23


def format_for(A: Any, config: Config | None) -> str:
    """On the host, a matrix that is small, or is factored, does not repay a conversion."""
    if _core.count_gpus()[0] > 0 or not is_sparse(A):
        return "auto"
    is_small = A.shape[0] == A.shape[-1] and getattr(A, "nnz", _MOST_CACHED + 1) <= _MOST_CACHED
    # One instruction takes eight floats of a slice.
    is_small = is_small and A.dtype != np.float32
    factors = config is not None and _core.is_factorization(text_of(config))
    return "csr" if is_small or factors else "auto"


def _labels(fields: Any, rows: int) -> Array:
    """From a label for each row, or from each field's rows in a list or a dict."""
    groups = list(fields.values()) if isinstance(fields, Mapping) else fields
    if not isinstance(groups, list | tuple) or not groups or isinstance(groups[0], Integral):
        return _whole_numbers(fields)
    labels = np.full(rows, -1)
    for label, group in enumerate(groups):
        own = _whole_numbers(group)
        if ((own < 0) | (own >= rows)).any() or (labels[own] >= 0).any():
            raise ValueError(f"field {label} has a row of another field, or one outside the matrix")
        labels[own] = label
    if (labels < 0).any():
        raise ValueError(f"row {np.argmin(labels)} is in none of the fields")
    return labels


def _whole_numbers(given: Any) -> Array:
    array = copy_on_host(given) if library_of(given).on_gpu else np.asarray(given)
    if array.dtype.kind not in "biu" and array.size > 0:
        raise TypeError(f"fields has dtype {array.dtype}; expected whole numbers")
    return array.astype(np.int64).ravel()


def with_keywords(inputs: Mapping[str, Any] | None, **keywords: Any) -> dict[str, Any]:
    for name in inputs or {}:
        if keywords.get(name) is not None:
            raise ValueError(f"{name} was given both as a keyword and among the inputs")
    return {**keywords, **(inputs or {})}


def inputs_for(A: Operator, named: Mapping[str, Any]) -> tuple[_core.Inputs, list[Operator]]:
    """The core's inputs, and the operators among them, which whatever is built must keep."""
    inputs, operators = _core.Inputs(), []
    for name, given in named.items():
        if given is None:
            continue
        if isinstance(given, Operator) or is_sparse(given):
            op = given if isinstance(given, Operator) else widened(given, A.dtype, A.device)
            inputs.set_operator(name, op._core)
            operators.append(op)
            continue
        if name == "fields":
            inputs.set_labels(name, _labels(given, A.shape[0]))
            continue
        library = library_of(given)
        vectors = library.readable(
            given, scalar_for(library.dtype(library.take(given)), name), name
        )
        inputs.set_vectors(name, A._core, library.export(vectors, A.device))
        library.release(A.device)
    return inputs, operators
