"""Solves a 2-D Poisson problem, on the GPU if there is one."""

import krylith
import numpy as np
import scipy.sparse as sp

line = sp.diags_array([-1.0, 2.0, -1.0], offsets=[-1, 0, 1], shape=(60, 60))
stiffness, load = sp.kronsum(line, line), np.ones(3600)

A = krylith.matrix(stiffness)
x = krylith.solve(A, load)

solver = krylith.Solver(A, "cg", krylith.amg(A), rtol=1e-10)
x, report = solver.solve(load)
print(report)
assert np.linalg.norm(load - stiffness @ x) <= 1e-10 * np.linalg.norm(load)
