"""What Krylith declares of the libraries that it loads at run time, against their own headers."""

import ctypes
import os
import re
import subprocess
import sys
from importlib import import_module
from pathlib import Path
from types import ModuleType, SimpleNamespace
from unittest.mock import MagicMock, patch

import numpy as np
import pytest

ROOT = Path(__file__).resolve().parents[2]
# scripts/test puts there those that the system lacks.
HEADERS = ROOT / "build" / "headers"


def compiled(source, *flags):
    command = [os.environ.get("CXX", "c++"), "-std=c++20", *flags, "-x", "c++", "-"]
    result = subprocess.run(command, input=source, capture_output=True, text=True)
    assert result.returncode == 0, result.stderr
    return result.stdout


def require(header, folder=HEADERS):
    # The compiler lists a header that it finds by its whole path, and others by their bare names.
    for word in compiled(f"#include <{header}>", "-M", "-MG", f"-I{folder}").split():
        if word.endswith(f"/{header}"):
            return Path(word)
    pytest.skip(f"{header} is absent")


def check(*lines, folder=HEADERS):
    source = "\n".join(['#include "tests/interfaces/abi.hpp"', *lines])
    compiled(source, "-fsyntax-only", f"-I{ROOT}", f"-I{ROOT}/include", f"-I{folder}")


def declares(ours, symbol):
    return f"static_assert(same_abi<{ours}, decltype(&{symbol})>());"


def test_cudss():
    folder = HEADERS / "cudss"
    if not folder.is_dir():
        pytest.skip("the headers of cuDSS are absent; scripts/test --full fetches them")
    require("cuda_runtime.h")
    source = (ROOT / "solvers/direct/cudss_library.cpp").read_text()
    members = re.findall(r'find\(calls\.(\w+),\s*"(\w+)"\)', source)
    assert len(members) == len(re.findall(r'"cudss\w+"', source)) > 0
    check(
        '#include "tests/interfaces/cudss.hpp"',
        *(declares(f"decltype(Cudss::{member})", symbol) for member, symbol in members),
        folder=folder,
    )


def test_metis():
    require("metis.h")
    source = (ROOT / "formats/ordering/metis.cpp").read_text()
    members = re.findall(r'find\((\w+), "(\w+)"\)', source)
    assert len(members) == source.count('"METIS_') > 0
    check(
        source,
        "#include <metis.h>",
        "using namespace krylith::detail;",
        "static_assert(metis_succeeded == METIS_OK && metis_options == METIS_NOPTIONS);",
        "static_assert(metis_pruning == METIS_OPTION_PFACTOR);",
        *(declares(f"decltype(Metis::{member})", symbol) for member, symbol in members),
    )


def test_libarchive():
    """A call's own arguments give its signature, so each call is turned into a check."""
    require("archive.h")
    source, calls = re.subn(
        r'archive_call(<[^>]+>)?\(\s*"(\w+)"',
        r"checked_call\1(archive_\2",
        (ROOT / "io/files/archive.cpp").read_text(),
    )
    assert calls > 0 and source.count("archive_call") == 1, "only the definition may be left"
    default_result = re.search(r"class Result = ([^,]+),", source)[1]
    check(
        "#include <archive.h>\n#include <archive_entry.h>",
        f"template <class Result = {default_result}, class Theirs, class... Arguments>",
        "requires(same_abi<Result(Arguments...), Theirs>())",
        "Result checked_call(Theirs*, Arguments...) { return Result(); }",
        '#line 1 "io/files/archive.cpp"',
        source,
        "using namespace krylith::detail;",
        "static_assert(archive_ended == ARCHIVE_EOF && archive_warned == ARCHIVE_WARN);",
        "static_assert(ARCHIVE_OK == 0 && S_IFREG == AE_IFREG);",
    )


@pytest.fixture(scope="module")
def header():
    """CLBlast's enumerations, and the type and the name of each function's parameters."""
    text = re.sub(r"//.*|\bconst\b", "", require("clblast_c.h").read_text())
    return SimpleNamespace(
        enums={
            name: {
                key: int(value) for key, value in re.findall(r"CLBlast(\w+)\s*=\s*(-?\d+)", body)
            }
            for body, name in re.findall(r"enum \w+ {([^}]*)} (\w+);", text)
        },
        functions={
            name: [parameter.split() for parameter in parameters.split(",")]
            for name, parameters in re.findall(r"StatusCode PUBLIC_API (\w+)\(([^)]*)\)", text)
        },
    )


@pytest.fixture(scope="module")
def opencl():
    """The package's sources, with mocks for its compiled part and for PyOpenCL."""
    package = ModuleType("krylith")
    package.__path__ = [str(ROOT / "bindings/python/krylith")]
    cl = MagicMock(Buffer=lambda *_: SimpleNamespace(int_ptr=1))
    cl.command_queue_properties.OUT_OF_ORDER_EXEC_MODE_ENABLE = 1
    mocks = {"krylith": package, "krylith._core": MagicMock(), "pyopencl": cl}
    with patch.dict(sys.modules, mocks):
        module = import_module("krylith._opencl")
        import_module("krylith._opencl_views")._kernels = MagicMock()
    module.is_opencl = module.Call.__post_init__ = lambda *_: True
    # So small a value makes nrm2 scale its vector, which is one more call.
    module.View.element = lambda view, *_: view.dtype.kind != "u" and np.finfo(view.dtype).tiny
    return module


def test_clblast_constants(header, opencl):
    ours = opencl._clblast
    layouts = {"LayoutRowMajor": ours.ROW_MAJOR, "LayoutColMajor": ours.COLUMN_MAJOR}
    assert layouts == header.enums["CLBlastLayout"]
    for kind, enum, names in [
        ("trans", "Transpose", {"N": "No", "T": "Yes", "C": "Conjugate"}),
        ("uplo", "Triangle", {"U": "Upper", "L": "Lower"}),
        ("diag", "Diagonal", {"N": "NonUnit", "U": "Unit"}),
        ("side", "Side", {"L": "Left", "R": "Right"}),
    ]:
        options = {enum + names[letter]: value for letter, value in ours.OPTIONS[kind].items()}
        assert options == header.enums[f"CLBlast{enum}"]
    statuses = header.enums["CLBlastStatusCode"]
    assert statuses["Success"] == 0
    assert {value: name for name, value in statuses.items() if value < -1000} == ours._NAMES


def as_c_sees(argument):
    """The type of an argument that ctypes passes, and its value."""
    if isinstance(argument, ctypes.Structure):
        parts = [as_c_sees(kind(getattr(argument, name))) for name, kind in argument._fields_]
        (kind, first), (other, second) = parts
        return f"cl_{kind}2" if kind == other else "", complex(first, second)
    if argument is None:
        return "cl_event*", None
    if hasattr(argument, "_obj"):
        return "cl_command_queue*", argument._obj.value
    kinds = {
        ctypes.c_size_t: "size_t",
        ctypes.c_void_p: "cl_mem",
        ctypes.c_float: "float",
        ctypes.c_double: "double",
    }
    return kinds.get(type(argument)), getattr(argument, "value", argument)


@pytest.mark.parametrize("dtype", [*map(np.dtype, "fdFD")], ids=str)
def test_clblast_calls(header, opencl, monkeypatch, dtype):
    calls = []

    def function(symbol):
        return lambda *arguments: calls.append((symbol, arguments)) or 0

    library = SimpleNamespace(**{symbol: function(symbol) for symbol in header.functions})
    monkeypatch.setattr(opencl._clblast, "_library", lambda: library)
    queue = SimpleNamespace(int_ptr=7, properties=0, context=None)
    for routine, (kinds, shapes, _) in opencl._ROUTINES.items():
        # The values differ, so that two arguments of one type cannot change places unseen.
        expected = {"m": 2, "n": 3, "k": 4, "alpha": 5, "beta": 6, "queue": 7}
        arrays = {}
        for place, (name, axes) in enumerate(re.findall(r"(\w):\[?(\w+)", shapes)):
            buffer, offset, lead = 10 + place, 20 + place, 30 + place
            arrays[name] = SimpleNamespace(
                base_data=SimpleNamespace(int_ptr=buffer),
                offset=offset * dtype.itemsize,
                shape=[expected[axis] for axis in axes.replace("s", "m")],
                strides=[dtype.itemsize, lead * dtype.itemsize][: len(axes)],
                dtype=dtype,
                size=1,
                context=None,
                queue=queue,
            )
            parts = {"buffer": buffer, "offset": offset, "ld": lead, "inc": 1}
            expected |= {f"{name}_{part}": value for part, value in parts.items()}
        if routine == "gemv":
            expected["n"] = expected["k"]
        if routine in ("asum", "iamax", "nrm2") or (routine, dtype.kind) == ("symv", "c"):
            # These pass arrays of their own, or go through another routine.
            expected = {}
        reduces = routine in ("dot", "dotc", "asum", "iamax", "nrm2")
        outputs = {} if reduces else dict([arrays.popitem()])
        letters = ["L" if kind in ("side", "uplo") else "N" for kind in kinds.split()]
        calls.clear()
        opencl._Job(opencl.Call(routine, arrays, outputs, letters, 5, 6), None).run()
        assert calls, routine
        for symbol, arguments in calls:
            assert len(arguments) == len(header.functions[symbol]), symbol
            for (kind, name), argument in zip(header.functions[symbol], arguments, strict=True):
                if kind in header.enums:
                    assert argument in header.enums[kind].values(), (symbol, name)
                else:
                    passed, value = as_c_sees(argument)
                    assert (passed, value) == (kind, expected.get(name, value)), (symbol, name)
