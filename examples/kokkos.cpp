// A Kokkos application that assembles heat conduction and solves it, all in its execution space: as
// a matrix under the automatic choice, and as a kernel inside the solver's graph.

#include <cstdio>

#include <krylith/kokkos.hpp>
#include <krylith/krylith.hpp>

using Space = Kokkos::DefaultExecutionSpace;
using Vector = Kokkos::View<double*>;
using ConstVector = Kokkos::View<const double*>;
using Indices = Kokkos::View<int*>;

constexpr int side = 100, cells = side * side;

/// The cell beside `cell` in one of four directions; -1 at a wall.
KOKKOS_INLINE_FUNCTION int neighbour(int cell, int direction) {
    const int step = direction < 2 ? 1 : side, sign = direction % 2 == 0 ? 1 : -1;
    const int place = cell / step % side + sign;
    return place < 0 || place == side ? -1 : cell + sign * step;
}

/// Each row has five entries, in no order. A wall's is a zero on the diagonal.
void assemble(const Space& space, const Indices& offsets, const Indices& columns,
              const Vector& values) {
    Kokkos::parallel_for(
        Kokkos::RangePolicy<Space>(space, 0, cells), KOKKOS_LAMBDA(int cell) {
            int entry = 5 * cell;
            columns(entry) = cell;
            values(entry++) = 4;
            for (int direction = 0; direction < 4; ++direction, ++entry) {
                const int other = neighbour(cell, direction);
                columns(entry) = other < 0 ? cell : other;
                values(entry) = other < 0 ? 0 : -1;
            }
            offsets(cell + 1) = entry;
        });
}

void conduct(const Space& space, const ConstVector& x, const Vector& y) {
    Kokkos::parallel_for(
        Kokkos::RangePolicy<Space>(space, 0, cells), KOKKOS_LAMBDA(int cell) {
            double sum = 4 * x(cell);
            for (int direction = 0; direction < 4; ++direction) {
                if (const int other = neighbour(cell, direction); other >= 0) sum -= x(other);
            }
            y(cell) = sum;
        });
}

int main(int argc, char** argv) {  // NOLINT(*-exception-escape)
    const Kokkos::ScopeGuard kokkos(argc, argv);
    const Space space;
    const krylith::Device device = krylith::device_of(space);

    const Indices offsets("offsets", cells + 1), columns("columns", std::size_t{5} * cells);
    const Vector values("values", columns.size()), b("b", cells), x("x", cells);
    assemble(space, offsets, columns, values);
    const krylith::Operator<double> matrix =
        krylith::to_device(device, cells, offsets, columns, values);
    const auto kernel = krylith::make_operator<double>(
        device, cells, cells,
        krylith::on_kokkos_vectors<double>(
            [&](const ConstVector& in, const Vector& out) { conduct(space, in, out); }),
        {.replayable = true});

    bool is_right = true;
    for (const auto& [A, config] : {std::pair(matrix, "auto"), std::pair(kernel, "cg")}) {
        Kokkos::deep_copy(space, x, 1.0);
        conduct(space, x, b);
        Kokkos::deep_copy(space, x, 0.0);
        const krylith::Report report =
            krylith::solve(A, krylith::as_view(device, b), krylith::as_view(device, x), config);

        double middle = 0;
        Kokkos::deep_copy(middle, Kokkos::subview(x, cells / 2 + side / 2));
        std::printf("%s on %s: %s, x = %.6f\n", report.config.c_str(), device.name().c_str(),
                    to_string(report).c_str(), middle);
        is_right = is_right && report.converged() && std::abs(middle - 1) < 1e-5;
    }
    return is_right ? 0 : 1;
}
