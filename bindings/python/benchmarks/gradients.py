"""Times the forward and the backward pass of a solve with multigrid in PyTorch, on a GPU.

Each step has new values on the same pattern, as in a training loop.
"""

import time
from statistics import median

import krylith
import scipy.sparse as sp
import torch

SIDE = 100


def seconds_now() -> float:
    torch.cuda.synchronize()
    return time.perf_counter()


def time_steps(name: str, wind: float) -> None:
    line = sp.diags_array([-1 - wind, 2 + wind, -1.0], offsets=[-1, 0, 1], shape=(SIDE, SIDE))
    host = sp.csr_array(sp.kronsum(sp.kronsum(line, line), line))
    offsets, columns, values = (
        torch.tensor(own, device="cuda") for own in (host.indptr, host.indices, host.data)
    )
    values *= 1 + 1e-3 * torch.rand_like(values) * (values > 0)
    b = torch.rand(SIDE**3, dtype=torch.float64, device="cuda", requires_grad=True)
    forward, backward = [], []
    for step in range(9):
        A = torch.sparse_csr_tensor(offsets, columns, values * (1 + step / 10), requires_grad=True)
        start = seconds_now()
        x, report = krylith.solve(A, b, preconditioner="amg", return_report=True)
        middle = seconds_now()
        x.square().sum().backward()
        forward.append(middle - start)
        backward.append(seconds_now() - middle)
    solver = krylith.Solver(A.detach(), preconditioner="amg")
    alone = []
    for _ in range(5):
        start = seconds_now()
        solver.solve(b.detach())
        alone.append(seconds_now() - start)
    ahead, back = median(forward[2:]), median(backward[2:])
    print(
        f"{name}: {report.config}, {report.iterations} iterations; forward {1e3 * ahead:.1f} ms, "
        f"of which {1e3 * median(alone):.1f} iterate; backward {1e3 * back:.1f} ms; "
        f"both are {1 + back / ahead:.2f} forward passes"
    )


if __name__ == "__main__":
    time_steps("symmetric", 0)
    time_steps("with convection", 0.1)
