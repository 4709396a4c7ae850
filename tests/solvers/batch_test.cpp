#include "tests/support/nasty.hpp"
#include "tests/support/problems.hpp"

namespace krylith::test {
namespace {

/// Systems with the pattern of `model`, whose diagonals grow from one to the next.
template <Scalar T>
struct Batch {
    Batch(Device device, const Sparse& model, Index count)
        : device(std::move(device)),
          model(model),
          values(model.nonZeros(), count),
          b(Random(180, is_complex<T>).block(model.rows(), count)) {
        for (Index k = 0; k < count; ++k) {
            const Sparse own =
                rounded_to<T>(Sparse(model + static_cast<double>(k * k) * identity(model.rows())));
            std::copy_n(own.valuePtr(), own.nonZeros(), values.col(k).data());
        }
        b = get(put<T>(this->device, b));
    }
    batch::Solver<T> solver(const Config& config) const {
        return {device,
                {model.rows(),
                 {model.outerIndexPtr(), model.rows() + 1},
                 {model.innerIndexPtr(), model.nonZeros()}},
                config};
    }
    /// Checks every claim against Eigen's residual.
    batch::Report solve(const batch::Solver<T>& with, Op op = Op::none) {
        MultiVector<T> solved(device, b.rows(), b.cols());
        batch::Report report = with.solve(put<T>(device, values), put<T>(device, b), solved, op);
        x = get(solved);
        CHECK(x.allFinite());
        for (Index k = 0; k < b.cols(); ++k) {
            const batch::SystemReport& own = report.systems[k];
            if (own.status == Status::non_finite || b.col(k).isZero(0)) continue;
            Sparse A = model;
            std::copy_n(values.col(k).data(), A.nonZeros(), A.valuePtr());
            const double truth = relative_residual(oriented(A, op), b.col(k), x.col(k));
            CHECK(std::abs(own.residual - truth) <= 1e-3 * truth + 1e-14);
            CHECK((own.status == Status::converged) ==
                  (truth <= (epsilon<T> < 1e-10 ? 1e-8 : 1e-5)));
        }
        return report;
    }

    Device device;
    Sparse model;
    Dense values, b, x;
};

TEMPLATE_TEST_CASE("each system of a batch stops by its own true residual", "[batch][kernels]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    int turn = 0;
    for (const std::string method : {"cg", "bicgstab", "gmres"}) {
        // One warp, and several.
        for (const std::string pc : {"none", "jacobi", "block-jacobi(block_size=7)"}) {
            CAPTURE(method, pc);
            Batch<T> batch(
                device,
                model_problem(++turn % 2 == 0 ? 5 : 9, is_complex<T>, method == "cg" ? 0 : 0.3), 3);
            const auto solver = batch.solver(
                detail::text(method, "(pc=", pc, method == "gmres" ? ", restart=12)" : ")"));
            const batch::Report report = batch.solve(solver, ops[turn % 3]);
            CHECK(report.converged());
            CHECK(report.systems[2].iterations != report.systems[0].iterations);
            const Dense first = batch.x;
            batch.solve(solver, ops[turn % 3]);
            CHECK(distance(batch.x, first) == 0);
        }
    }
    Batch<T> batch(device, model_problem(9, is_complex<T>, 0.3), 2);
    const batch::Report factored = batch.solve(batch.solver("lu"), Op::adjoint);
    CHECK((factored.converged() && factored.systems[1].factored));
}

TEST_CASE("a batch takes the iterations of the single solver, and a whole block is inverted",
          "[batch]") {
    ON_EVERY_DEVICE;
    Batch<double> batch(device, model_problem(8, false), 1);
    for (const char* config :
         {"cg(pc=jacobi, etol=0)", "gmres(pc=block-jacobi(block_size=8), restart=50, etol=0)"}) {
        const Index single =
            solve(build(put<double>(device, batch.model), config), batch.b).report.iterations;
        CHECK(std::abs(batch.solve(batch.solver(config)).systems[0].iterations - single) <= 1);
    }
    Batch<double> pivoted(device, Sparse(with_rows_shuffled(laplacian(4)) + 0 * identity(16)), 1);
    CHECK(pivoted.solve(pivoted.solver("gmres(pc=block-jacobi(block_size=16))"))
              .systems[0]
              .iterations == 1);
}

TEST_CASE("a bad system spoils no other, and LU takes what the iteration leaves",
          "[batch][kernels]") {
    ON_EVERY_DEVICE;
    const bool is_lu = GENERATE(false, true);
    Batch<double> batch(device, Sparse(tridiagonal(70, -1, 2, -1)), 8);
    batch.values.col(0).setZero();
    batch.values(5, 1) = not_a_number;
    batch.b(3, 2) = infinity;
    batch.b.col(3).setZero();
    // Nearly skew, on which BiCGSTAB breaks down.
    std::copy_n(Sparse(tridiagonal(70, -1, 1e-30, 1)).valuePtr(), batch.values.rows(),
                batch.values.col(4).data());
    batch.b.col(5) *= 1e-300;
    batch.b.col(6) *= 1e150;
    batch.values.col(6) *= 1e-100;
    const auto solver = batch.solver(is_lu ? "lu" : "auto");
    const batch::Report report = batch.solve(solver);
    const auto& systems = report.systems;
    CHECK((report.unsolved == 3 && systems[0].status == Status::breakdown));
    CHECK((systems[1].status == Status::non_finite && systems[2].status == Status::non_finite));
    CHECK((systems[4].factored && systems[7].factored == is_lu));

    const MultiVector<double> values = put<double>(device, batch.values),
                              b = put<double>(device, batch.b);
    MultiVector<double> x = zeros_like(b);
    const auto allocations = device.memory_use().allocations;
    solver.solve(values, b, x);
    CHECK(device.memory_use().allocations == allocations);
    CHECK(solver.solve(values, b, x).systems[7].iterations == 0);
}

TEST_CASE("a named method says why a system of a batch failed", "[batch]") {
    ON_EVERY_DEVICE;
    Batch<double> batch(device, Sparse(tridiagonal(40, -1, 0.5, -1)), 3);
    const auto statuses = [&](const char* config) {
        const auto systems = batch.solve(batch.solver(config)).systems;
        return std::pair(systems[0].status, systems[2].status);
    };
    CHECK(statuses("cg") == std::pair(Status::indefinite_operator, Status::converged));
    CHECK(statuses("gmres(max_iterations=20)") ==
          std::pair(Status::iteration_limit, Status::converged));
    CHECK_REFUSED("expected none, jacobi or block-jacobi", batch.solver("cg(pc=amg)"));
    CHECK_REFUSED("the key history", batch.solver("cg(history=true)"));
    CHECK_REFUSED("col_indices[0] is 2",
                  batch::Solver<float>(device, {1, std::vector{0, 1}, std::vector{2}}));
}

TEST_CASE("systems too large for shared memory are solved too", "[batch][kernels]") {
    if (Device::cuda_count() == 0) SKIP("no GPU");
    for (const auto& [side, place] : {std::pair(50, "with its vectors"), {70, "with nothing"}}) {
        Batch<double> batch(Device::cuda(),
                            model_problem(side, false, 0.3) + identity(Index{side} * side), 2);
        const auto solver = batch.solver("auto");
        CHECK(solver.describe().find(place) != std::string::npos);
        CHECK(batch.solve(solver).converged());
    }
}

}  // namespace
}  // namespace krylith::test
