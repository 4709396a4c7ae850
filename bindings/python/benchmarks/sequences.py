"""Times a kept `Solver` on sequences of systems, against fresh solves and against fixed policies.

All ways take each step in turn, on the same values. A step's time includes `set_values`, any
set-up and the solve, and not the assembly. Each x is checked against one that was refined with the
residuals of CuPy or SciPy. The fresh solves start from the last x, and the others use `guess_from`.
"""

import argparse
import math
import sys
import time
from collections import Counter
from collections.abc import Callable, Generator
from dataclasses import dataclass, field
from importlib import import_module
from itertools import product
from statistics import median
from typing import Any

import krylith
import numpy as np

ON_GPU = krylith.gpu_count() > 0
xp: Any = import_module("cupy") if ON_GPU else np
sparse: Any = import_module("cupyx.scipy.sparse" if ON_GPU else "scipy.sparse")
#: Ten times the default target for the estimated error.
WRONG = 1e-5


@dataclass(frozen=True)
class System:
    A: Any
    b: Any
    coordinates: Any = None


#: It is sent the solution of each system, and yields the next.
Problem = Generator[System, Any, None]


class Pattern:
    """Of a grid whose nodes are coupled to their neighbours at some offsets."""

    def __init__(self, shape: tuple[int, ...], offsets: list[tuple[int, ...]], size: int) -> None:
        nodes = np.pad(
            np.arange(np.prod(shape), dtype=np.int32).reshape(shape), 1, constant_values=-1
        )
        others = np.stack([shifted(nodes, offset) for offset in offsets], axis=-1)
        columns = others[..., None, :, None] * size + np.zeros((size, 1, 1), np.int32)
        table = (columns + np.arange(size, dtype=np.int32)).reshape(-1, size * len(offsets))
        self.places = xp.asarray(np.flatnonzero(table >= 0))
        self.indices = xp.asarray(table[table >= 0])
        self.starts = xp.asarray(np.append(0, (table >= 0).sum(axis=1).cumsum()).astype(np.int32))

    def matrix(self, table: Any) -> Any:
        """From values by node, row of the node, offset and column of the neighbour."""
        rows = len(self.starts) - 1
        arrays = table.ravel()[self.places], self.indices, self.starts
        return sparse.csr_matrix(arrays, shape=(rows, rows))


def shifted(padded: Any, offset: tuple[int, ...]) -> Any:
    """The neighbours at that offset, from an array with a layer around it."""
    return padded[tuple(slice(1 + k, n - 1 + k) for k, n in zip(offset, padded.shape, strict=True))]


class Cube:
    """Finite volumes in the unit cube. Coefficients are given with a layer of cells around it."""

    def __init__(self, unknowns: int) -> None:
        self.n = n = round(unknowns ** (1 / 3))
        self.offsets: list[tuple[int, ...]] = [
            offset for offset in product((-1, 0, 1), repeat=3) if np.abs(offset).sum() <= 1
        ]
        self.pattern = Pattern((n, n, n), self.offsets, 1)
        line = xp.asarray((np.arange(n + 2) - 0.5) / n)
        self.x, self.y, self.z = line[:, None, None], line[None, :, None], line[None, None, :]

    def squared_distance(self, x: float, y: float, z: float) -> Any:
        return (self.x - x) ** 2 + (self.y - y) ** 2 + (self.z - z) ** 2

    def diffusion(self, resistance: Any, mass: float) -> Any:
        """An infinite resistance outside closes a wall, and any other holds it at zero."""
        own = shifted(resistance, (0, 0, 0))
        table = xp.empty((*own.shape, 7))
        diagonal = mass
        for k, offset in enumerate(self.offsets):
            if any(offset):
                table[..., k] = link = -2.0 / (own + shifted(resistance, offset))
                diagonal = diagonal - link
        table[..., 3] = diagonal
        return self.pattern.matrix(table)


def heat(unknowns: int) -> Problem:
    """Implicit steps under a circling source. The conductivity grows with the temperature."""
    cube = Cube(unknowns)
    mass = 1 / (0.02 * cube.n**2)
    temperature = xp.zeros((cube.n + 2,) * 3)
    inside = shifted(temperature, (0, 0, 0))
    for step in range(sys.maxsize):
        angle = 0.1 * step
        distance = cube.squared_distance(
            0.5 + 0.25 * np.cos(angle), 0.5 + 0.25 * np.sin(angle), 0.5
        )
        source = min(1, (step + 1) / 20) * 330 / cube.n**2 * xp.exp(distance * -50.0)
        b = mass * inside + shifted(source, (0, 0, 0))
        x = yield System(cube.diffusion(1.0 / (1.0 + temperature), mass), b.ravel())
        inside[...] = x.reshape(inside.shape)


def pressure(unknowns: int) -> Problem:
    """The projection step in an open tank of water, in which bubbles of air rise a cell a step."""
    cube = Cube(unknowns)
    n = cube.n
    bubbles = np.random.default_rng(1).uniform([0.1, 0.1, 0, 0.06], [0.9, 0.9, 1, 0.12], (8, 4))
    walls = np.full((n + 2,) * 3, np.inf)
    walls[1:-1, 1:-1, 1:] = 0
    walls = xp.asarray(walls)
    for step in range(sys.maxsize):
        level = 0.85 + 0.05 * xp.sin(6.0 * cube.x - 0.1 * step) - cube.z
        for x, y, z, radius in bubbles.tolist():
            height = (z + step / n + radius) % 1.1 - radius
            level = xp.minimum(level, xp.sqrt(cube.squared_distance(x, y, height)) - radius)
        water = xp.minimum(xp.maximum(0.5 + level * (n / 2), 0.0), 1.0)
        # The velocity to be projected is that of a free fall, and the air's rise within it.
        rise = 0.1 * (1.0 - water) - 1.0
        flux = 0.5 * (rise[1:-1, 1:-1, 1:] + rise[1:-1, 1:-1, :-1])
        flux[..., 0] = 0.0
        b = (flux[..., :-1] - flux[..., 1:]) / n
        yield System(cube.diffusion(1.2 + 998.8 * water + walls, 0.0), b.ravel())


def plane_stress() -> Any:
    """The stiffness of a square bilinear element, by corner, direction, corner and direction."""
    law = np.array([[1, 0.3, 0], [0.3, 1, 0], [0, 0, 0.35]]) / 0.91
    stiffness = np.zeros((8, 8))
    for s, t in product(0.5 + np.array([-0.5, 0.5]) / 3**0.5, repeat=2):
        along, across = np.kron([-1, 1], [1 - t, t]), np.kron([1 - s, s], [-1, 1])
        shear = np.kron(across, [1, 0]) + np.kron(along, [0, 1])
        strain = np.array([np.kron(along, [1, 0]), np.kron(across, [0, 1]), shear])
        stiffness += strain.T @ law @ strain / 4
    return stiffness.reshape(4, 2, 4, 2)


def smoothed(values: Any, passes: int) -> Any:
    """A symmetric filter that keeps constants."""
    for _ in range(2 * passes):
        padded = xp.concatenate([values[:1], values, values[-1:]])
        values = ((padded[:-2] + values + padded[2:]) / 3.0).T
    return values


def topology(unknowns: int) -> Problem:
    """A cantilever by SIMP, with a density filter and the update by optimality criteria."""
    high = round((unknowns / 4) ** 0.5)
    long, passes, volume = 2 * high, max(2, high // 25), 0.4
    corners = list(product((0, 1), repeat=2))
    offsets: list[tuple[int, ...]] = list(product((-1, 0, 1), repeat=2))
    # The nodes of the clamped side are left out.
    pattern = Pattern((long, high + 1), offsets, 2)
    element = plane_stress()
    shares = np.zeros((4, 2, 9, 2))
    for (a, own), (c, other) in product(enumerate(corners), repeat=2):
        shares[a, :, offsets.index((other[0] - own[0], other[1] - own[1]))] = element[a, :, c]
    shares, element = xp.asarray(shares.reshape(4, 36)), xp.asarray(element.reshape(8, 8))
    points = np.indices((long, high + 1), float).reshape(2, -1).T.copy()
    load = np.zeros((long, high + 1, 2))
    load[-1, 9 * high // 20 : 11 * high // 20 + 1, 1] = -1
    b, points = xp.asarray(load.ravel()), xp.asarray(points)
    design = xp.zeros((long, high)) + volume
    moduli, u = xp.zeros((long + 1, high + 2)), xp.zeros((long + 1, high + 1, 2))
    while True:
        density = smoothed(design, passes)
        moduli[:-1, 1:-1] = 1e-9 + density * density * density
        around = [moduli[1 - i :, 1 - j :][:long, : high + 1] for i, j in corners]
        x = yield System(pattern.matrix(xp.stack(around, axis=-1) @ shares), b, points)
        u[1:] = x.reshape(long, high + 1, 2)
        local = xp.concatenate([u[i : i + long, j : j + high] for i, j in corners], axis=-1)
        energy = xp.maximum(((local @ element) * local).sum(axis=-1), 0.0)
        wanted = design * xp.sqrt(smoothed(density * density * energy, passes))
        least, most = xp.maximum(design - 0.2, 1e-3), xp.minimum(design + 0.2, 1.0)
        low, up = -30.0, 30.0
        for _ in range(25):
            middle = (low + up) / 2
            design = xp.minimum(xp.maximum(wanted * 2**middle, least), most)
            low, up = (low, middle) if float(design.sum()) > volume * design.size else (middle, up)


PROBLEMS: dict[str, Callable[[int], Problem]] = {
    "heat": heat,
    "pressure": pressure,
    "topology": topology,
}


def now() -> float:
    if ON_GPU:
        xp.cuda.runtime.deviceSynchronize()
    return time.perf_counter()


def norm(vector: Any) -> float:
    return math.sqrt(float((vector * vector).sum()))


@dataclass
class Way:
    """With a `period` it refreshes by hand. Without `refresh`, each step has a new solver."""

    name: str
    refresh: str | None
    period: int = 0
    seconds: list[float] = field(default_factory=list)
    upkeep: Counter[str] = field(default_factory=Counter)
    iterations: int = 0
    error: float = 0.0
    #: Why it was not run to the end.
    ending: str = ""

    def begin(self, system: System, options: dict[str, Any], guesses: int) -> None:
        self.A = krylith.matrix(system.A.copy())
        self.b, self.x = xp.zeros(len(system.b)), xp.zeros(len(system.b))
        kept = {"refresh": self.refresh, "guess_from": guesses} if self.refresh else {}
        self.options = {**options, **kept, "coordinates": system.coordinates}
        self.solver: krylith.Solver | None = None

    def step(self, system: System, limit: int | None) -> krylith.Report:
        self.b[...] = system.b
        count, began = len(self.seconds), now()
        if count > 0:
            self.A.set_values(system.A.data)
        if self.solver is None or self.refresh is None:
            self.solver = None
            self.solver = krylith.Solver(self.A, **self.options)
            self.upkeep["rebuilt"] += 1
        elif self.period and count % self.period == 0:
            self.solver.refresh()
            self.upkeep["refreshed"] += 1
        cap = limit if self.refresh == "never" else None
        report = self.solver.solve(self.b, self.x, out=self.x, max_iterations=cap)[1]
        self.seconds.append(now() - began)
        self.upkeep[report.upkeep] += 1
        self.iterations += report.iterations
        return report


def refined(system: System, x: Any, solver: krylith.Solver) -> Any:
    """The solver only proposes steps. The residuals, which decide where they lead, are not its."""
    for _ in range(4):
        residual = system.b - system.A @ x
        step = solver.solve(residual, rtol=1e-3, etol=0, max_iterations=1000)[0]
        x = x + step
        if norm(step) <= WRONG / 100 * norm(x):
            return x
    sys.exit("the reference does not settle")


def run(name: str, arguments: argparse.Namespace) -> list[Way]:
    ways = [Way("kept", "auto"), Way("fresh solves", None), Way("never refresh", "never")]
    ways += [Way(f"refresh every {k}", "never", k) for k in arguments.periods]
    ways += [Way("always refresh", "always"), Way("always rebuild", "rebuild")]
    kept, fresh = ways[:2]
    problem = PROBLEMS[name](arguments.unknowns)
    system = next(problem)
    options = {"config": arguments.config}
    warming = Way("", "always")
    for way in (warming, *ways):
        way.begin(system, options, arguments.guess_from)
    for _ in range(2):
        warming.step(system, None)
    del warming
    for step in range(arguments.steps):
        report = fresh.step(system, None)
        assert fresh.solver is not None
        x = refined(system, fresh.x, fresh.solver)
        for way in (way for way in ways if not way.ending):
            own = report if way is fresh else way.step(system, 100 + 10 * report.iterations)
            if own.status == "iteration_limit" and way.refresh == "never":
                way.ending = "over ten times the iterations"
                continue
            way.error = max(norm(way.x - x) / norm(x), way.error)
            if not way.error <= WRONG:
                way.ending = f"WRONG ({own.status})"
            elif (
                way is not fresh
                and step >= 9
                and sum(way.seconds) > arguments.drop * sum(kept.seconds)
            ):
                way.ending = "too slow"
        if kept.ending:
            break
        system = problem.send(x)
    print(f"\n{name}: {len(system.b)} unknowns, {step + 1} steps, {report.config}")
    return ways


def show(ways: list[Way]) -> None:
    kept = ways[0]
    print(f"{'':17}{'ms':>8}{'/ kept':>7}  {'a step: median (range)':24}{'iterations':>10}", end="")
    print(f"{'refreshes':>10}{'set-ups':>8}{'error':>7}")
    for way in ways:
        ms, steps = [1e3 * own for own in way.seconds], len(way.seconds)
        spread = f"{median(ms):.1f} ({min(ms):.1f} to {max(ms):.1f})"
        ratio = sum(way.seconds) / sum(kept.seconds[:steps])
        times = f"{sum(ms):8.0f}{ratio:7.2f}  {spread:24}" if way.error <= WRONG else " " * 41
        print(
            f"{way.name:17}{times}{way.iterations:10}{way.upkeep['refreshed']:10}"
            f"{way.upkeep['rebuilt']:8}{way.error:7.0e}",
            f" ended after {steps} steps: {way.ending}" if way.ending else "",
            flush=True,
        )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--problems", nargs="+", choices=PROBLEMS, default=list(PROBLEMS))
    parser.add_argument("--unknowns", type=int, default=1_000_000)
    parser.add_argument("--steps", type=int, default=50)
    parser.add_argument("--config", default="auto")
    parser.add_argument("--guess-from", type=int, default=8)
    parser.add_argument("--periods", type=int, nargs="*", default=[3, 10])
    parser.add_argument(
        "--drop",
        type=float,
        default=1.6,
        help="from step 10 on, end a fixed policy that is so many times as slow as the kept solver",
    )
    arguments = parser.parse_args()
    print(krylith.Device())
    is_right = True
    for name in arguments.problems:
        ways = run(name, arguments)
        show(ways)
        is_right = is_right and all(way.error <= WRONG for way in ways[:2])
    sys.exit(0 if is_right else 1)


if __name__ == "__main__":
    main()
