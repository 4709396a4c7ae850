"""usage: solve_file.py MATRIX MODULE...   Imports the modules in that order, and solves."""

import importlib
import sys

for name in sys.argv[2:]:
    importlib.import_module(name)


def main():
    from importlib.metadata import version

    import krylith
    import numpy as np
    import scipy.io
    import scipy.optimize  # Among the parts of SciPy that need the newest C++ runtime.

    A = scipy.io.mmread(sys.argv[1]).tocsr()
    b = A @ np.ones(A.shape[0])
    residual = np.linalg.norm(b - A @ krylith.solve(A, b)) / np.linalg.norm(b)
    print(f"Krylith {krylith.__version__} after {sys.argv[2]}: residual {residual:.1e}")
    assert residual <= 1e-8
    assert krylith.__version__ == version("krylith")


main()
