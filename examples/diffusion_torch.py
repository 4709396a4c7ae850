"""Recovers a diffusion coefficient from temperatures, by gradients through krylith.solve."""

import krylith
import torch

CELLS = 12
place = "cuda" if torch.cuda.is_available() else "cpu"

# Each edge of the grid joins two cells.
cells = torch.arange(CELLS**2, device=place)
grid = cells.reshape(CELLS, CELLS)
one = torch.cat([grid[:, :-1].ravel(), grid[:-1].ravel()])
other = torch.cat([grid[:, 1:].ravel(), grid[1:].ravel()])
rows = torch.cat([one, other, one, other, cells])
columns = torch.cat([one, other, other, one, cells])


def temperatures(log_coefficient: torch.Tensor, sources: torch.Tensor) -> torch.Tensor:
    """The steady state, where each cell also loses heat to its surroundings."""
    conductance = (log_coefficient[one].exp() + log_coefficient[other].exp()) / 2
    values = torch.cat(
        [conductance, conductance, -conductance, -conductance, torch.ones_like(log_coefficient)]
    )
    A = torch.sparse_coo_tensor(torch.stack([rows, columns]), values, check_invariants=False)
    return krylith.solve(A, sources)


torch.manual_seed(0)
sources = torch.randn(len(cells), 4, dtype=torch.float64, device=place)
truth = torch.exp(-((cells % CELLS - 4) ** 2 + (cells // CELLS - 7) ** 2) / 10).double()
measured = temperatures(truth, sources)

guess = torch.zeros_like(truth, requires_grad=True)
optimiser = torch.optim.LBFGS([guess], max_iter=60, line_search_fn="strong_wolfe")


def misfit() -> torch.Tensor:
    optimiser.zero_grad()
    loss = (temperatures(guess, sources) - measured).square().sum()
    loss.backward()
    return loss


optimiser.step(misfit)
error = float((guess.detach() - truth).norm() / truth.norm())
print(f"the coefficient is recovered to {error:.1%}")
raise SystemExit(error > 0.05)
