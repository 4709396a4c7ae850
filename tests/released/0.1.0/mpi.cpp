// mpirun -n 2 example_mpi: each rank gives its own rows of a rod's equations, and all solve them.

#include <iostream>

#include <krylith/mpi.hpp>

namespace {

bool solve_rod() {
    using krylith::Index;
    const krylith::mpi::Communicator ranks(MPI_COMM_WORLD);
    const Index own = 100, first = own * ranks.rank(), order = own * ranks.size();
    std::vector<Index> offsets{0}, columns;
    std::vector<double> values;
    for (Index row = first; row < first + own; ++row) {
        for (Index col = std::max<Index>(row - 1, 0); col <= std::min(row + 1, order - 1); ++col) {
            columns.push_back(col);
            values.push_back(col == row ? 2.1 : -1);
        }
        offsets.push_back(std::ssize(columns));
    }
    const krylith::mpi::Matrix<double> A(ranks, {own, order, offsets, columns, values});

    krylith::MultiVector<double> ones(A.domain()), b(A.range()), x(A.domain());
    fill(ones, 1);
    A.apply(ones, b);
    const krylith::Report report = krylith::Cg(A, jacobi(A)).solve(b, x);

    axpby(-1, ones, 1, x);
    const double error = norm(x, krylith::Norm::infinity)[0];
    if (ranks.rank() == 0) std::cout << report.iterations << " iterations, error " << error << '\n';
    return report.converged() && error < 1e-6;
}

}  // namespace

int main(int argc, char** argv) {  // NOLINT(*-exception-escape)
    MPI_Init(&argc, &argv);
    const bool right = solve_rod();
    MPI_Finalize();
    return right ? 0 : 1;
}
