"""The package's modules import each other in one direction, and a framework only on demand."""

import ast
import subprocess
import sys
from graphlib import CycleError, TopologicalSorter
from importlib.util import resolve_name
from pathlib import Path

import krylith
import pytest

FILES = Path(krylith.__file__).parent.glob("*.py")
SOURCES = {"_core": "", **{path.stem: path.read_text() for path in FILES}}


def names_imported_by(node):
    if isinstance(node, ast.Import):
        return [alias.name for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        base = resolve_name("." * node.level + (node.module or ""), "krylith")
        return [f"{base}.{alias.name}" for alias in node.names]
    if isinstance(node, ast.Call) and ast.unparse(node.func).endswith(
        ("import_module", "import__")
    ):
        if isinstance(node.args[0], ast.Constant):
            return [resolve_name(node.args[0].value, "krylith")]
        # A name that is computed inside the package could be any of its modules.
        if len(node.args) > 1 or node.keywords or "krylith" in ast.unparse(node):
            return ["krylith"]
    return []


def imports_of(source):
    """Of the package's own modules, wherever in the source they stand."""
    names = [name for node in ast.walk(ast.parse(source)) for name in names_imported_by(node)]
    own = [[*name.split("."), ""][1] for name in names if name.partition(".")[0] == "krylith"]
    return {module if module in SOURCES else "__init__" for module in own}


def cycle_in(sources):
    try:
        TopologicalSorter({name: imports_of(text) for name, text in sources.items()}).prepare()
    except CycleError as error:
        return error.args[1]
    return None


def test_the_modules_form_no_cycle():
    assert cycle_in(SOURCES) is None


@pytest.mark.parametrize(
    "addition",
    [
        "from ._solver import Solver",
        "from . import Solver",
        "import krylith._solver",
        "def late(): from . import _solver",
        "if TYPE_CHECKING: from krylith._solver import Solver",
        "importlib.import_module('._solver', __package__)",
        "import_module(f'._{name}', __package__)",
    ],
)
def test_a_cycle_is_found_however_it_is_spelled(addition):
    assert "_arrays" in cycle_in({**SOURCES, "_arrays": SOURCES["_arrays"] + addition})


def test_importing_krylith_imports_no_framework():
    script = "import krylith, sys; print(*sys.modules)"
    loaded = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"torch", "jax", "cupy", "pyopencl", "scipy"} & {*loaded} == set()
