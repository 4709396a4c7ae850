// Times CG with PETSc's own preconditioners against ours inside it, and a product as a shell
// matrix. usage: [mpirun -n N] krylith-bench-petsc [-matrix grid7:64] [-runs 3] [-pc_krylith_device
// host] It compares Jacobi, or with `-against gamg,hypre` those and `-pc_type krylith` under
// PETSc's CG.

#include <fmt/format.h>

#include <algorithm>

#include <krylith/eigen/mpi.hpp>
#include <krylith/petsc.hpp>

#include "cli/generate.hpp"
#include "cli/models.hpp"

namespace krylith::cli {
namespace {

using T = PetscScalar;

void require(PetscErrorCode code) {
    if (code != 0) MPI_Abort(PETSC_COMM_WORLD, static_cast<int>(code));
}

void print(const std::string& line) {
    require(PetscPrintf(PETSC_COMM_WORLD, "%s\n", line.c_str()));
}

std::string option(const char* name, const char* otherwise) {
    char text[256] = "";
    require(PetscOptionsGetString(nullptr, nullptr, name, text, sizeof text, nullptr));
    return text[0] == '\0' ? otherwise : text;
}

double seconds_of(const std::function<void()>& work) {
    MPI_Barrier(PETSC_COMM_WORLD);
    const double start = MPI_Wtime();
    work();
    MPI_Barrier(PETSC_COMM_WORLD);
    return MPI_Wtime() - start;
}

double median(std::vector<double> times) {
    std::sort(times.begin(), times.end());
    return times[times.size() / 2];
}

Mat assemble(const HostMatrix<T>& own, int block_size) {
    const std::vector<PetscInt> offsets(own.outerIndexPtr(), own.outerIndexPtr() + own.rows() + 1),
        columns(own.innerIndexPtr(), own.innerIndexPtr() + own.nonZeros());
    const auto rows = static_cast<PetscInt>(own.rows());
    Mat A = nullptr;
    require(MatCreate(PETSC_COMM_WORLD, &A));
    require(MatSetSizes(A, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE));
    require(MatSetBlockSize(A, block_size));
    require(MatSetType(A, MATAIJ));
    // PETSc ignores the call that does not suit the count of ranks.
    require(MatSeqAIJSetPreallocationCSR(A, offsets.data(), columns.data(), own.valuePtr()));
    require(MatMPIAIJSetPreallocationCSR(A, offsets.data(), columns.data(), own.valuePtr()));
    return A;
}

/// PETSc wants them orthonormal.
void set_rigid_body_modes(Mat A, const std::vector<double>& modes) {
    Vec vectors[6];
    const double* next = modes.data();
    for (PetscInt k = 0; k < 6; ++k) {
        PetscInt rows = 0;
        T *values = nullptr, parts[6];
        require(MatCreateVecs(A, &vectors[k], nullptr));
        require(VecGetLocalSize(vectors[k], &rows));
        require(VecGetArray(vectors[k], &values));
        std::copy_n(std::exchange(next, next + rows), rows, values);
        require(VecRestoreArray(vectors[k], &values));
        require(VecMDot(vectors[k], k, vectors, parts));
        for (T& part : std::span(parts, k)) part = -part;
        require(VecMAXPY(vectors[k], k, parts, vectors));
        require(VecNormalize(vectors[k], nullptr));
    }
    MatNullSpace space = nullptr;
    require(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_FALSE, 6, vectors, &space));
    require(MatSetNearNullSpace(A, space));
    require(MatNullSpaceDestroy(&space));
    for (Vec& vector : vectors) require(VecDestroy(&vector));
}

struct Solver {
    /// A PC's type, or else our solver in place of the KSP.
    std::string name;
    bool ours;
    std::vector<double> first{}, again{};
    PetscInt iterations = 0;
    double residual = 0;

    /// A first solve, with all of the set-up, and for ours a second.
    void run(Mat A, Vec b, Vec x, Vec r) {
        KSP ksp = nullptr;
        PC pc = nullptr;
        require(KSPCreate(PETSC_COMM_WORLD, &ksp));
        require(KSPSetOperators(ksp, A, A));
        require(KSPSetTolerances(ksp, 1e-8, 0, PETSC_DEFAULT, 100'000));
        require(KSPGetPC(ksp, &pc));
        if (ours) {
            require(petsc::attach(ksp));
        } else {
            require(KSPSetType(ksp, KSPCG));
            require(KSPSetNormType(ksp, KSP_NORM_UNPRECONDITIONED));
            require(PCSetType(pc, name.c_str()));
            require(PCSetFromOptions(pc));
        }
        const auto solve = [&] { require(KSPSolve(ksp, b, x)); };
        first.push_back(seconds_of(solve));
        again.push_back(ours ? seconds_of(solve) : first.back());
        require(KSPGetIterationNumber(ksp, &iterations));
        require(KSPDestroy(&ksp));
        PetscReal norms[2];
        require(MatResidual(A, b, x, r));
        require(VecNorm(r, NORM_2, &norms[0]));
        require(VecNorm(b, NORM_2, &norms[1]));
        residual = norms[0] / norms[1];
    }
};

void time_products(Mat A, const HostMatrix<T>& own, const Device& device, Vec x, Vec y) {
    const mpi::Matrix<T> ours = to_device(mpi::Communicator(PETSC_COMM_WORLD, device), own);
    MultiVector<T> in(ours.domain()), out(ours.range());
    Mat shell = nullptr;
    require(petsc::create_shell(PETSC_COMM_WORLD, ours, &shell));
    const std::pair<const char*, std::function<void()>> products[] = {
        {"PETSc's AIJ", [&] { require(MatMult(A, x, y)); }},
        {"our shell matrix", [&] { require(MatMult(shell, x, y)); }},
        {"ours, on our vectors", [&] {
             ours.apply(in, out);
             device.synchronize();
         }}};
    for (const auto& [name, product] : products) {
        std::vector<double> times(21);
        for (double& time : times) time = seconds_of(product);
        print(fmt::format("product, {:<22}{:10.1f} us", name, 1e6 * median(times)));
    }
    require(MatDestroy(&shell));
}

std::vector<Solver> solvers_against(const std::string& types) {
    if (types.empty()) {
        require(PetscOptionsSetValue(nullptr, "-pc_krylith_solver",
                                     option("-pc_krylith_solver", "cg").c_str()));
        require(PetscOptionsSetValue(nullptr, "-pc_krylith_precond",
                                     option("-pc_krylith_precond", "jacobi").c_str()));
        return {{PCJACOBI, false}, {"Krylith", true}};
    }
    require(petsc::register_pc());
    std::vector<Solver> solvers;
    std::istringstream list(types + ",krylith");
    for (std::string type; std::getline(list, type, ',');) solvers.push_back({type, false});
    return solvers;
}

int run() {
    int rank = 0, size = 1;
    MPI_Comm_rank(PETSC_COMM_WORLD, &rank);
    MPI_Comm_size(PETSC_COMM_WORLD, &size);
    const std::string name = option("-matrix", "grid7:64");
    const auto generator = Generator::parse(name);
    if (!generator)
        detail::refuse("-matrix is '", name, "'; expected a generator such as grid7:64");
    std::vector<Solver> solvers = solvers_against(option("-against", ""));
    const Device device = detail::device_named(option("-pc_krylith_device", "auto"),
                                               mpi::rank_on_node(PETSC_COMM_WORLD));

    const int unknowns = name.starts_with("elasticity:") ? 3 : 1;
    const RowRange rows = equal_share(*generator, rank, size, unknowns);
    const HostMatrix<T> own = generate_sparse<T>(*generator, rows);
    const HostBlock<T> own_b = hashed_rows<T>(own.cols(), 1, rows);
    Mat A = assemble(own, unknowns);
    if (unknowns > 1) set_rigid_body_modes(A, rigid_body_modes(generator->size, rows));
    Vec b = nullptr, x = nullptr, r = nullptr;
    require(MatCreateVecs(A, &x, &r));
    require(VecCreateMPIWithArray(PETSC_COMM_WORLD, 1, static_cast<PetscInt>(own.rows()),
                                  PETSC_DETERMINE, own_b.data(), &b));

    for (int left = std::max(1, std::stoi(option("-runs", "3"))); left > 0; --left) {
        for (Solver& solver : solvers) solver.run(A, b, x, r);
    }
    print(fmt::format("{} on {} ranks; Krylith on {}", name, size, device.name()));
    bool right = true;
    for (const Solver& solver : solvers) {
        print(fmt::format(
            "{:<8}{:6} iterations, residual {:.2e}, first solve {:.4f} s, {:.1f} us an iteration",
            solver.name, solver.iterations, solver.residual, median(solver.first),
            1e6 * median(solver.again) / static_cast<double>(solver.iterations)));
        right = right && solver.residual <= (solver.ours ? 1e-8 : 1.1e-8);
    }
    time_products(A, own, device, x, r);
    for (Vec* vector : {&b, &x, &r}) require(VecDestroy(vector));
    require(MatDestroy(&A));
    return right ? 0 : 1;
}

}  // namespace
}  // namespace krylith::cli

int main(int argc, char** argv) {
    krylith::cli::require(PetscInitialize(&argc, &argv, nullptr, nullptr));
    int status = 2;
    try {
        status = krylith::cli::run();
    } catch (const std::exception& error) {
        std::fprintf(stderr, "krylith-bench-petsc: %s\n", error.what());
        MPI_Abort(PETSC_COMM_WORLD, status);
    }
    return PetscFinalize() == 0 ? status : 3;
}
