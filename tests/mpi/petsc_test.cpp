#include <petscts.h>

#include <krylith/petsc.hpp>

#include "tests/mpi/shares.hpp"
#include "tests/support/meshes.hpp"
#include "tests/support/sequences.hpp"

namespace krylith::test {
namespace {

#define PETSC(call) CHECK((call) == 0)

/// A PETSc program's own objects, on rows of which one rank has none.
struct Program {
    Program(const Device& device, const Sparse& matrix, const std::string& options = "")
        : cuts(uneven_cuts(matrix.rows(), 2)) {
        PETSC(PetscInitializeNoArguments());
        PETSC(PetscPushErrorHandler(keep_message, &message));
        PETSC(PetscOptionsInsertString(
            nullptr,
            (options + " -pc_krylith_device " + (device.is_cuda() ? "cuda:0" : "host")).c_str()));
        const auto rows = static_cast<PetscInt>(own_count(cuts));
        PETSC(MatCreateAIJ(PETSC_COMM_WORLD, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE, 9,
                           nullptr, 9, nullptr, &A));
        PETSC(MatSetOption(A, MAT_NEW_NONZERO_ALLOCATION_ERR, PETSC_FALSE));
        assemble(matrix);
        PETSC(MatCreateVecs(A, &x, &b));
        PETSC(VecSet(b, 1));
        PETSC(KSPCreate(PETSC_COMM_WORLD, &ksp));
        PETSC(KSPSetOperators(ksp, A, A));
        PETSC(KSPSetTolerances(ksp, 1e-9, 0, PETSC_DEFAULT, 500));
        PETSC(KSPGetPC(ksp, &pc));
    }
    Program(const Program&) = delete;
    Program& operator=(const Program&) = delete;
    ~Program() {
        KSPDestroy(&ksp);
        VecDestroy(&x);
        VecDestroy(&b);
        MatDestroy(&A);
        PetscPopErrorHandler();
        PetscFinalize();
    }

    static PetscErrorCode keep_message(MPI_Comm /*comm*/, int /*line*/, const char* /*function*/,
                                       const char* /*file*/, PetscErrorCode code,
                                       PetscErrorType kind, const char* text, void* kept) {
        if (kind == PETSC_ERROR_INITIAL) *static_cast<std::string*>(kept) = text;
        return code;
    }
    void assemble(const Sparse& matrix) {
        host = matrix;
        for (Index row = cuts[World::rank()]; row < cuts[World::rank() + 1]; ++row) {
            for (Sparse::InnerIterator entry(host, row); entry; ++entry)
                MatSetValue(A, static_cast<PetscInt>(row), entry.index(),
                            narrow<PetscScalar>(entry.value()), INSERT_VALUES);
        }
        PETSC(MatAssemblyBegin(A, MAT_FINAL_ASSEMBLY));
        PETSC(MatAssemblyEnd(A, MAT_FINAL_ASSEMBLY));
    }
    Dense whole(Vec vector) const {
        const PetscScalar* values = nullptr;
        PETSC(VecGetArrayRead(vector, &values));
        const Dense own = column({values, values + own_count(cuts)});
        PETSC(VecRestoreArrayRead(vector, &values));
        return joined(own, cuts[World::rank()], host.rows());
    }
    KSPConvergedReason solve() {
        KSPConvergedReason reason = KSP_CONVERGED_ITERATING;
        const PetscErrorCode code = KSPSolve(ksp, b, x);
        CAPTURE(message);
        CHECK(code == 0);
        PETSC(KSPGetConvergedReason(ksp, &reason));
        PETSC(KSPGetIterationNumber(ksp, &iterations));
        return reason;
    }
    bool solves_to(double tolerance) {
        return solve() > 0 && relative_residual(host, whole(b), whole(x)) <= tolerance;
    }

    Cuts cuts;
    Sparse host;
    std::string message;
    Mat A = nullptr;
    Vec x = nullptr, b = nullptr;
    KSP ksp = nullptr;
    PC pc = nullptr;
    PetscInt iterations = 0;
};

TEST_CASE("a KSP hands its whole solve over, and takes as many iterations as PETSc's CG",
          "[petsc]") {
    ON_EVERY_DEVICE;
    Program program(device, model_problem(20, false),
                    "-ksp_type cg -pc_type jacobi -ksp_norm_type unpreconditioned");
    PETSC(KSPSetFromOptions(program.ksp));
    CHECK(program.solves_to(1.1e-9));
    const PetscInt theirs = program.iterations;
    PETSC(petsc::attach(program.ksp));
    CHECK(program.solves_to(1e-9));
    CHECK(std::abs(program.iterations - theirs) <= 1);

    PETSC(KSPSetInitialGuessNonzero(program.ksp, PETSC_TRUE));
    CHECK((program.solves_to(1e-9) && program.iterations == 0));
    PETSC(KSPSetTolerances(program.ksp, 1e-13, 0, PETSC_DEFAULT, 2));
    CHECK((program.solve() == KSP_DIVERGED_ITS && program.iterations == 2));
}

TEST_CASE("new values and a new pattern are noticed, also under a reused preconditioner",
          "[petsc]") {
    ON_EVERY_DEVICE;
    const bool reuses = GENERATE(false, true);
    Program program(device, model_problem(8, false),
                    reuses ? "-pc_krylith_solver gmres -pc_krylith_precond amg" : "");
    PETSC(petsc::attach(program.ksp));
    CHECK(program.solves_to(1e-9));
    PETSC(KSPSetReusePreconditioner(program.ksp, static_cast<PetscBool>(reuses)));
    program.assemble(model_problem(8, false, 0.4));
    CHECK(program.solves_to(1e-9));
    program.assemble(program.host + sparse(64, 64, {{0, 63, 0.5}}));
    CHECK(program.solves_to(1e-9));
    program.assemble(program.host + sparse(64, 64, {{63, 63, 2}}));
    CHECK(program.solves_to(1e-9));
}

TEST_CASE("a whole solve looks after its preconditioner, unless PETSc is told to reuse it",
          "[petsc]") {
    ON_EVERY_DEVICE;
    Program program(device, moving_wave(20, 2, 0),
                    "-pc_krylith_config cg(pc=amg(coarsest_rows=20))");
    PETSC(petsc::attach(program.ksp));
    const auto iterations_at = [&](double phase, PetscBool reuses) {
        PETSC(KSPSetReusePreconditioner(program.ksp, reuses));
        program.assemble(moving_wave(20, 2, phase));
        CHECK(program.solves_to(1e-9));
        return program.iterations;
    };
    const PetscInt fresh = iterations_at(0, PETSC_FALSE);
    // It would have refreshed within the first of these.
    const PetscInt lagging = iterations_at(2, PETSC_TRUE);
    CHECK((lagging > 5 * fresh && iterations_at(2, PETSC_TRUE) == lagging));
    // The end of a reuse brings a refresh before the first iteration.
    const PetscInt refreshed = iterations_at(2, PETSC_FALSE);
    CHECK((refreshed < lagging / 3 && iterations_at(2, PETSC_TRUE) == refreshed));
    iterations_at(2, PETSC_FALSE);
    // Left to itself, it first tries the old one.
    const PetscInt with_a_try = iterations_at(0, PETSC_FALSE);
    CHECK((with_a_try > fresh && with_a_try < lagging / 2));
}

TEST_CASE("as a PC it solves, preconditions or reports its failure", "[petsc]") {
    ON_EVERY_DEVICE;
    {
        Program program(device, model_problem(8, false), "-pc_krylith_rtol 1e-11");
        PETSC(KSPSetType(program.ksp, KSPPREONLY));
        PETSC(petsc::attach(program.pc));
        CHECK(program.solves_to(1e-11));
        PETSC(VecSet(program.b, infinity));
        CHECK(program.solve() == KSP_DIVERGED_PC_FAILED);
    }
    {
        Program program(device, model_problem(8, false), "-pc_krylith_max_it 4");
        PETSC(KSPSetType(program.ksp, KSPFGMRES));
        PETSC(petsc::attach(program.pc));
        CHECK((program.solves_to(1.1e-9) && program.iterations > 2));
    }
    Program indefinite(device, tridiagonal(30, -1, 0.5, -1));
    PETSC(petsc::attach(indefinite.ksp));
    CHECK(indefinite.solves_to(1e-9));
}

TEST_CASE("-pc_type krylith takes a config, and as many iterations as it does in C++", "[petsc]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Sparse host = model_problem(20, false);
    const std::string pc = "amg(smoothing_steps=3, coarsest_rows=20)",
                      solver = "cg(pc=" + pc + ", rtol=1e-9)";
    const Index expected =
        distributed_solve(build(distribute<PetscScalar>(ranks, host, uneven_cuts(400, 2)), solver),
                          Dense::Ones(400, 1))
            .report.iterations;
    for (const auto& [options, iterations] :
         {std::pair("-ksp_type richardson -ksp_rtol 0.5 -pc_krylith_config \"" + solver + "\"",
                    expected),
          {"-ksp_type cg -ksp_norm_type unpreconditioned -pc_krylith_config \"" + pc + "\"",
           expected},
          {"-ksp_type bicg -ksp_norm_type unpreconditioned -pc_krylith_config \"" + pc + "\"",
           expected},
          {"-ksp_type preonly -pc_krylith_config \"" + solver + "\"", 1}}) {
        const std::string& own = options;
        CAPTURE(own);
        Program program(device, host, "-pc_type krylith " + own);
        PETSC(petsc::register_pc());
        PETSC(KSPSetFromOptions(program.ksp));
        CHECK(program.solves_to(1.01e-9));
        CHECK(program.iterations == iterations);
        program.assemble(2 * host);
        CHECK(program.solves_to(1.01e-9));
    }
}

TEST_CASE("-pc_type krylith alone is a multigrid cycle, or a solve where the KSP can take one",
          "[petsc]") {
    ON_EVERY_DEVICE;
    const Sparse host = model_problem(20, false);
    const Matrix<PetscScalar> serial = put<PetscScalar>(device, host);
    const Index expected =
        solve(build(serial, "cg(pc=amg, rtol=1e-9)"), Dense::Ones(400, 1)).report.iterations;
    Program program(device, host, "-pc_type krylith -ksp_type cg -ksp_norm_type unpreconditioned");
    PETSC(petsc::register_pc());
    PETSC(KSPSetFromOptions(program.ksp));
    CHECK((program.solves_to(1.01e-9) && program.iterations == expected));
    PETSC(KSPSetType(program.ksp, KSPFGMRES));
    CHECK((program.solves_to(1.01e-9) && program.iterations <= 2));
}

/// Of u' = -(A u + u^3), in the form that an implicit time stepper wants.
PetscErrorCode cubic_residual(TS /*ts*/, PetscReal /*time*/, Vec u, Vec rate, Vec residual,
                              void* A) {
    PetscCall(VecPointwiseMult(residual, u, u));
    PetscCall(VecPointwiseMult(residual, residual, u));
    PetscCall(MatMultAdd(static_cast<Mat>(A), u, residual, residual));
    return VecAXPY(residual, 1, rate);
}

PetscErrorCode cubic_jacobian(TS /*ts*/, PetscReal /*time*/, Vec u, Vec /*rate*/, PetscReal shift,
                              Mat jacobian, Mat /*same*/, void* A) {
    Vec slopes = nullptr;
    PetscCall(VecDuplicate(u, &slopes));
    PetscCall(VecPointwiseMult(slopes, u, u));
    PetscCall(VecScale(slopes, 3));
    PetscCall(MatCopy(static_cast<Mat>(A), jacobian, SAME_NONZERO_PATTERN));
    PetscCall(MatDiagonalSet(jacobian, slopes, ADD_VALUES));
    PetscCall(VecDestroy(&slopes));
    return MatShift(jacobian, shift);
}

TEST_CASE("it stands in for gamg under a time stepper and its Newton steps", "[petsc]") {
    ON_EVERY_DEVICE;
    std::vector<Dense> states;
    for (const std::string type : {"gamg", "krylith"}) {
        Program program(
            device, laplacian(18),
            "-ts_type beuler -ts_dt 5 -ts_max_steps 2 -snes_rtol 1e-11 -pc_type " + type);
        PETSC(petsc::register_pc());
        TS ts = nullptr;
        Mat jacobian = nullptr;
        PETSC(MatDuplicate(program.A, MAT_COPY_VALUES, &jacobian));
        PETSC(TSCreate(PETSC_COMM_WORLD, &ts));
        PETSC(TSSetIFunction(ts, nullptr, cubic_residual, program.A));
        PETSC(TSSetIJacobian(ts, jacobian, jacobian, cubic_jacobian, program.A));
        PETSC(TSSetExactFinalTime(ts, TS_EXACTFINALTIME_STEPOVER));
        PETSC(TSSetFromOptions(ts));
        PETSC(TSSolve(ts, program.b));
        PetscInt newton_steps = 0, iterations = 0;
        PETSC(TSGetSNESIterations(ts, &newton_steps));
        PETSC(TSGetKSPIterations(ts, &iterations));
        CAPTURE(type, newton_steps, iterations);
        CHECK((newton_steps > 2 && iterations > newton_steps));
        if (type == "krylith") CHECK(iterations <= 6 * newton_steps);
        states.push_back(program.whole(program.b));
        PETSC(TSDestroy(&ts));
        PETSC(MatDestroy(&jacobian));
    }
    CHECK(distance(states[0], states[1]) < 1e-8);
}

TEST_CASE("bad options and matrices are PETSc errors that name the cause", "[petsc]") {
    for (const auto& [options, cause] :
         {std::pair("-pc_krylith_solver cgg", "'cgg'"),
          std::pair("-pc_krylith_precond jacobbi", "'jacobbi'"),
          std::pair("-pc_krylith_config cg(rtl=1)", "the nearest is 'rtol'"),
          std::pair("", "expected aij")}) {
        Program program(Device::host(), laplacian(3), options);
        if (options[0] == '\0')
            PETSC(MatConvert(program.A, MATDENSE, MAT_INPLACE_MATRIX, &program.A));
        PETSC(petsc::attach(program.ksp));
        CHECK(KSPSolve(program.ksp, program.b, program.x) != 0);
        CAPTURE(program.message);
        CHECK(program.message.find(cause) != std::string::npos);
    }
}

TEST_CASE("a PETSc matrix of blocks is taken as it is", "[petsc]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Sparse host = get(Mesh<double>{6, 3}.csr());
    Program program(device, host, "-pc_krylith_config cg(pc=block-jacobi)");
    program.cuts = uneven_cuts(36, 2);
    for (Index& cut : program.cuts) cut *= 3;
    const auto rows = static_cast<PetscInt>(own_count(program.cuts));
    PETSC(KSPReset(program.ksp));
    PETSC(MatDestroy(&program.A));
    PETSC(VecDestroy(&program.x));
    PETSC(VecDestroy(&program.b));
    PETSC(MatCreateBAIJ(PETSC_COMM_WORLD, 3, rows, rows, PETSC_DETERMINE, PETSC_DETERMINE, 9,
                        nullptr, 9, nullptr, &program.A));
    program.assemble(host);
    PETSC(MatCreateVecs(program.A, &program.x, &program.b));
    PETSC(VecSet(program.b, 1));
    PETSC(KSPSetOperators(program.ksp, program.A, program.A));
    PETSC(petsc::attach(program.ksp));
    CHECK(program.solves_to(1e-8));
}

TEST_CASE("our matrices serve as shell matrices", "[petsc]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    Program program(device, model_problem(8, false, 0.3),
                    "-ksp_type bicg -pc_type jacobi -ksp_norm_type unpreconditioned");
    Mat shell = nullptr;
    if (ranks.size() == 1) {
        PETSC(petsc::create_shell(put<PetscScalar>(device, program.host), &shell));
    } else {
        const auto A = distribute<PetscScalar>(ranks, program.host, program.cuts);
        CHECK(petsc::create_shell(PETSC_COMM_SELF, A, &shell) != 0);
        PETSC(petsc::create_shell(PETSC_COMM_WORLD, A, &shell));
    }
    PETSC(MatGetDiagonal(shell, program.x));
    CHECK(distance(program.whole(program.x), Eigen::VectorXcd(program.host.diagonal())) == 0);
    // BiCG multiplies by the transpose too.
    PETSC(KSPSetOperators(program.ksp, shell, shell));
    PETSC(KSPSetFromOptions(program.ksp));
    CHECK(program.solves_to(1.1e-9));
    PETSC(MatDestroy(&shell));
}

TEST_CASE("PETSc's null spaces and coordinates reach the preconditioner", "[petsc]") {
    ON_EVERY_DEVICE;
    const int given = GENERATE(0, 1, 2);
    const char* configs[] = {"cg(pc=auto)", "amg", "amg(unknowns_per_node=2)"};
    Program program(device, given == 0 ? SquareMesh{20}.neumann() : laplacian(20),
                    std::string("-ksp_type fcg -pc_krylith_config ") + configs[given]);
    PETSC(petsc::attach(program.pc));
    PETSC(KSPSetFromOptions(program.ksp));
    // Vectors that cannot be used show, by the refusal, that they have arrived.
    PETSC(VecSet(program.x, given == 1 ? not_a_number : 0));
    MatNullSpace space = nullptr;
    PETSC(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, given == 1 ? 1 : 0, &program.x, &space));
    PETSC(given == 0 ? MatSetNullSpace(program.A, space)
                     : MatSetNearNullSpace(program.A, given == 1 ? space : nullptr));
    PETSC(MatNullSpaceDestroy(&space));
    std::vector<PetscReal> points(own_count(program.cuts), not_a_number);
    if (given == 2)
        PETSC(PCSetCoordinates(program.pc, 2, static_cast<PetscInt>(points.size() / 2),
                               points.data()));
    PETSC(KSPSetUp(program.ksp));
    char view[4096] = "";
    FILE* file = fmemopen(view, sizeof view - 1, "w");
    PetscViewer viewer = nullptr;
    PETSC(PetscViewerASCIIOpenWithFILE(PETSC_COMM_WORLD, file, &viewer));
    PETSC(PCView(program.pc, viewer));
    PETSC(PetscViewerDestroy(&viewer));
    std::fclose(file);
    const char* expected[] = {"project", "near_null_space", "coordinates holds"};
    CAPTURE(given, view);
    if (World::rank() == 0) CHECK(std::string(view).find(expected[given]) != std::string::npos);
}

void attach_constants(Mat A) {
    MatNullSpace constants = nullptr;
    PETSC(MatNullSpaceCreate(PETSC_COMM_WORLD, PETSC_TRUE, 0, nullptr, &constants));
    PETSC(MatSetNullSpace(A, constants));
    PETSC(MatNullSpaceDestroy(&constants));
}

TEST_CASE("a singular system converges if b is in its range, and fails if it is not", "[petsc]") {
    ON_EVERY_DEVICE;
    const std::string method = GENERATE("richardson", "fcg", "fgmres", "gcr");
    const bool is_told = GENERATE(true, false);
    if (!is_told && method == "fgmres") return;
    CAPTURE(method, is_told);
    Program program(device, SquareMesh{20}.neumann(),
                    "-pc_type krylith -ksp_rtol 1e-11 -ksp_type " + method);
    PETSC(petsc::register_pc());
    if (is_told) attach_constants(program.A);
    PETSC(KSPSetFromOptions(program.ksp));
    PETSC(VecSetRandom(program.x, nullptr));
    PETSC(MatMult(program.A, program.x, program.b));
    CHECK(program.solves_to(1e-9));
    CHECK(program.solve() == KSP_CONVERGED_RTOL);
    PETSC(VecShift(program.b, 0.01));
    CHECK(program.solve() < 0);

    program.assemble(program.host + identity(program.host.rows()));
    PETSC(MatSetNullSpace(program.A, nullptr));
    CHECK(program.solves_to(1e-9));
}

TEST_CASE("a KSP's reason says which rule has ended the solve", "[petsc]") {
    ON_EVERY_DEVICE;
    for (const auto& [options, reason] :
         {std::pair("-pc_krylith_precond jacobi -ksp_norm_type none -ksp_max_it 2",
                    KSP_CONVERGED_ITS),
          {"-pc_krylith_precond jacobi -ksp_atol 0.1", KSP_CONVERGED_ATOL},
          {"-pc_krylith_precond jacobi", KSP_CONVERGED_RTOL},
          {"-pc_krylith_config amg(unknowns_per_node=3)", KSP_DIVERGED_PC_FAILED}}) {
        Program program(device, laplacian(16),
                        std::string("-ksp_type richardson -pc_type krylith ") + options);
        PETSC(petsc::register_pc());
        PETSC(KSPSetFromOptions(program.ksp));
        CHECK(program.solve() == reason);
        PCFailedReason failure = PC_NOERROR;
        PETSC(PCGetFailedReason(program.pc, &failure));
        CHECK(failure == (reason > 0 ? PC_NOERROR : PC_SETUP_ERROR));
        if (reason < 0) continue;
        PetscReal residual = 0;
        PETSC(KSPGetResidualNorm(program.ksp, &residual));
        CHECK(std::abs(residual / 16 - relative_residual(program.host, program.whole(program.b),
                                                         program.whole(program.x))) < 1e-12);
    }
}

TEST_CASE("options count as they stand in the PC's database at KSPSetFromOptions", "[petsc]") {
    const auto iterations = [](const std::string& config, bool is_apart) {
        const std::string options = "-ksp_type cg -pc_type krylith -pc_krylith_config " + config;
        Program program(Device::host(), laplacian(20), is_apart ? "" : options);
        PETSC(petsc::register_pc());
        PetscOptions database = nullptr;
        PETSC(PetscOptionsCreate(&database));
        PETSC(PetscOptionsInsertString(database, options.c_str()));
        const auto use = [&](PetscOptions own) {
            PETSC(PetscObjectSetOptions(reinterpret_cast<PetscObject>(program.ksp), own));
            PETSC(PetscObjectSetOptions(reinterpret_cast<PetscObject>(program.pc), own));
        };
        if (is_apart) use(database);
        PETSC(KSPSetFromOptions(program.ksp));
        use(nullptr);
        PETSC(PetscOptionsDestroy(&database));
        PETSC(PetscOptionsClear(nullptr));
        CHECK(program.solves_to(1e-7));
        return program.iterations;
    };
    const PetscInt with_jacobi = iterations("jacobi", false);
    CHECK(with_jacobi > 2 * iterations("amg", false));
    CHECK(with_jacobi == iterations("jacobi", true));
}

TEST_CASE("a matrix in symmetric storage is taken whole, also with new values", "[petsc]") {
    ON_EVERY_DEVICE;
    Program program(device, model_problem(8, false));
    PETSC(MatSetOption(program.A, MAT_SYMMETRIC, PETSC_TRUE));
    Mat half = nullptr;
    PETSC(MatConvert(program.A, MATSBAIJ, MAT_INITIAL_MATRIX, &half));
    PETSC(KSPSetOperators(program.ksp, half, half));
    PETSC(petsc::attach(program.ksp));
    CHECK(program.solves_to(1e-9));
    PETSC(MatShift(half, 2));
    program.host += 2 * identity(64);
    CHECK(program.solves_to(1e-9));
    PETSC(MatDestroy(&half));
}

TEST_CASE("a failed inner solve is a failure also where PETSc iterates itself", "[petsc]") {
    ON_EVERY_DEVICE;
    // CG fails at once where b^T A b is zero, and leaves x at zero.
    Program program(device, diagonal_matrix(36, [](Index i) { return i % 2 == 0 ? 1 : -1; }),
                    "-pc_krylith_solver cg -pc_krylith_precond none");
    PETSC(petsc::attach(program.ksp));
    const auto monitor = [](KSP, PetscInt, PetscReal, void*) { return PetscErrorCode{}; };
    PETSC(KSPMonitorSet(program.ksp, monitor, nullptr, nullptr));
    CHECK(program.solve() == KSP_DIVERGED_PC_FAILED);
}

TEST_CASE("a bad matrix or a bad b is a reason to diverge, and spoils no later solve", "[petsc]") {
    ON_EVERY_DEVICE;
    const std::string precond = GENERATE("jacobi", "ilu0", "amg");
    const std::string outer = GENERATE("", KSPFGMRES, KSPPREONLY);
    CAPTURE(precond, outer);
    const Sparse good = model_problem(6, false);
    Sparse bad = good;
    bad.coeffRef(5, 5) = GENERATE(0.0, not_a_number);
    Program program(device, bad, "-pc_krylith_solver gmres -pc_krylith_precond " + precond);
    if (!outer.empty()) PETSC(KSPSetType(program.ksp, outer.c_str()));
    PETSC(outer.empty() ? petsc::attach(program.ksp) : petsc::attach(program.pc));
    for (int round = 0; round < 2; ++round) {
        // The earlier preconditioner still serves for a zero on the diagonal.
        if (round == 1 && bad.coeff(5, 5) == 0.0) {
            CHECK(program.solves_to(1e-8));
        } else {
            CHECK(program.solve() == KSP_DIVERGED_PC_FAILED);
        }
        program.assemble(good);
        CHECK(program.solves_to(1e-8));
        PETSC(VecSet(program.b, infinity));
        CHECK(program.solve() < 0);
        PETSC(VecSet(program.b, 1));
        CHECK(program.solves_to(1e-8));
        program.assemble(bad);
    }
}

TEST_CASE("a penalty row does not make an unsymmetric matrix look symmetric", "[petsc]") {
    ON_EVERY_DEVICE;
    Sparse host = laplacian(12, 0.9);
    host.coeffRef(0, 0) = 1e30;
    Program program(device, host);
    PETSC(petsc::attach(program.ksp));
    CHECK(program.solves_to(1e-9));
}

}  // namespace
}  // namespace krylith::test
