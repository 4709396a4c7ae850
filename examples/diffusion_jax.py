"""Recovers a diffusion coefficient from temperatures, by gradients through krylith.solve."""

import jax
import jax.numpy as jnp
import krylith
import numpy as np
from jax.experimental.sparse import BCOO
from scipy.optimize import minimize

CELLS = 12
jax.config.update("jax_enable_x64", True)

# Each edge of the grid joins two cells.
cells = np.arange(CELLS**2)
grid = cells.reshape(CELLS, CELLS)
one = np.concatenate([grid[:, :-1].ravel(), grid[:-1].ravel()])
other = np.concatenate([grid[:, 1:].ravel(), grid[1:].ravel()])
rows = np.concatenate([one, other, one, other, cells])
columns = np.concatenate([one, other, other, one, cells])
sources = np.random.default_rng(0).normal(size=(len(cells), 4))


def temperatures(log_coefficient: jax.Array) -> jax.Array:
    """The steady state, where each cell also loses heat to its surroundings."""
    conductance = (jnp.exp(log_coefficient[one]) + jnp.exp(log_coefficient[other])) / 2
    values = jnp.concatenate(
        [conductance, conductance, -conductance, -conductance, jnp.ones(len(cells))]
    )
    A = BCOO((values, np.column_stack([rows, columns])), shape=(len(cells),) * 2)
    return krylith.solve(A, jnp.asarray(sources))


truth = jnp.exp(-((cells % CELLS - 4) ** 2 + (cells // CELLS - 7) ** 2) / 10)
measured = temperatures(truth)
misfit = jax.jit(jax.value_and_grad(lambda guess: jnp.sum((temperatures(guess) - measured) ** 2)))

fit = minimize(misfit, np.zeros(len(cells)), jac=True, method="L-BFGS-B", options={"maxiter": 60})
error = float(jnp.linalg.norm(fit.x - truth) / jnp.linalg.norm(truth))
print(f"the coefficient is recovered to {error:.1%}")
raise SystemExit(error > 0.05)
