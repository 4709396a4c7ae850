#include "tests/cli/program.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

TEST_CASE("each flag has its effect, which is that of its config", "[cli]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    REQUIRE(shell(folder, "krylith info grid7:8 --out a.mtx").status == 0);
    const Matrix<double> A = read_matrix(device, folder.path() / "a.mtx");
    const Dense b = product(A, Dense::Ones(512, 1));
    for (const auto& [flags, config] : std::vector<std::pair<std::string, std::string>>{
             {"--solver cg --precond amg --smoothing 3", "cg(pc=amg(smoothing_steps=3))"},
             {"--config 'cg(pc=amg(smoothing_steps=3))'", "cg(pc=amg(smoothing_steps=3))"},
             {"--config amg --unknowns 2 --strength 0.5 --atol 1e-5",
              "cg(pc=amg(unknowns_per_node=2, strength=0.5), atol=1e-5)"},
             {"--solver gmres --restart 40", "gmres(pc=jacobi, restart=40)"},
             {"--solver block-cg --precond ic0 --sweeps 3", "block-cg(pc=ic0(sweeps=3))"},
             {"--solver minres --precond chebyshev --degree 2", "minres(pc=chebyshev(degree=2))"},
             {"--solver idr --shadow-vectors 2 --precond ilu0 --shift 0.1",
              "idr(pc=ilu0(shift=0.1), shadow_vectors=2)"},
             {"--solver sr-cg --precond block-jacobi --block-size 8",
              "sr-cg(pc=block-jacobi(block_size=8))"},
             {"--solver fgmres --inner bicgstab --inner-iters 5",
              "fgmres(pc=bicgstab(pc=jacobi, rtol=0.01, max_iterations=5))"},
             {"--inner cg --inner-rtol 1e-3 --mixed --rtol 1e-11",
              "fcg(pc=single(cg(pc=jacobi, rtol=0.001, max_iterations=100)), rtol=1e-11)"},
             {"--solver cholesky --max-iters 1", "fgmres(pc=cholesky, max_iterations=1)"},
             {"--solver lu --mixed", "fgmres(pc=single(lu))"}}) {
        const Run run =
            shell(folder, "krylith solve a.mtx --out x.mtx --json " + flags + device_flag(device));
        CHECK(
            (run.status == 0 && run.json()["config"] == config && run.json()["warnings"].empty()));
        const Solved expected = solve(build(A, config), b);
        CHECK(run.json()["iterations"] == expected.report.iterations);
        CHECK(distance(get(read_vectors(device, folder.path() / "x.mtx")), expected.x) == 0);
    }
    const Run spare =
        shell(folder, "krylith solve a.mtx --precond jacobi --degree 2 --near-null x.mtx");
    CHECK((spare.status == 0 && spare.says("--degree had no effect") &&
           spare.says("near_null_space was not used")));
    const Run misspelt = shell(folder, "krylith solve missing.mtx --config 'cg(pc=amgg)'");
    CHECK((misspelt.status == 2 && misspelt.says("at character 7")));
    CHECK(shell(folder, "krylith solve a.mtx --config cg --solver cg").status == 2);
}

TEST_CASE("solve names what it cannot do", "[cli]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    CHECK(shell(folder, "krylith solve grid7:5 --device host --mixed --precond none")
              .says("--mixed needs"));
    CHECK(shell(folder, "krylith solve grid7:5:general --solver cholesky" + device_flag(device))
              .says("not symmetric"));
    folder.write("a.mtx", "%%MatrixMarket matrix array real general\n2 2\n1\n2\n2\n4\n");
    const Run singular = shell(folder, "krylith solve a.mtx --solver lu" + device_flag(device));
    CHECK((singular.status == 2 && singular.says("pivot 1")));
}

TEST_CASE("multigrid takes few iterations on each model, and prints its levels", "[cli]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    for (const std::string model :
         {"aniso:20", "jump:20", "convdiff:20 --solver gmres", "convdiff:20 --solver bicgstab",
          "elasticity:10", "elasticity:10 --mixed"}) {
        const Run run = shell(
            folder, "krylith solve --precond amg --etol 0 --json " + model + device_flag(device));
        CHECK((run.status == 0 && run.json()["iterations"] <= 20 &&
               run.says("operator complexity 1.")));
    }
}

TEST_CASE("the elasticity model and its rigid-body modes fit each other", "[cli]") {
    const TemporaryFolder folder;
    REQUIRE(shell(folder, "krylith info elasticity:4 --device host --out a.mtx").status == 0);
    Dense turn = Dense::Zero(192, 1);
    for (int node = 0; node < 64; ++node) {
        const int x = node % 4, z = node / 16;
        turn(3 * node) = z;
        turn(3 * node + 2) = -x;
    }
    // A rotation strains nothing but the cubes at the clamped face.
    const Dense forces = product(read_matrix(Device::host(), folder.path() / "a.mtx"), turn);
    for (int node = 0; node < 64; ++node)
        CHECK((forces.middleRows(3 * node, 3).norm() < 1e-14) == (node % 4 > 0));
}

TEST_CASE("solve fits a rectangular system by least squares", "[cli]") {
    const TemporaryFolder folder;
    folder.write("a.mtx", "%%MatrixMarket matrix array real general\n3 2\n1\n1\n1\n0\n1\n2\n");
    folder.write("b.txt", "1\n2\n6\n");
    const Run run = shell(folder, "krylith solve a.mtx --rhs b.txt --out x.mtx --json");
    CHECK(run.status == 0);
    CHECK(run.json()["status"] == "least_squares");
    CHECK(distance(get(read_vectors(Device::host(), folder.path() / "x.mtx")), column({0.5, 2.5})) <
          1e-10);
}

TEST_CASE("left to choose, solve reaches 1e-8 wherever one of SciPy's solvers does", "[cli]") {
    const TemporaryFolder folder;
    const auto files = public_files("matrices");
    if (files.empty()) SKIP(no_public_files);
    for (const PublicFile& file : files) {
        if (std::max({file.figure("cg"), file.figure("bicgstab"), file.figure("gmres30")}) < 0)
            continue;
        const Run run = shell(
            folder, "krylith solve --json '" + std::filesystem::absolute(file.path).string() + "'");
        CHECK((run.status == 0 && run.json()["residual"] <= 1e-8));
    }
}

TEST_CASE("--input brings fields, vectors and matrices, and a b of noise is replaced", "[cli]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    const std::string sparse = "%%MatrixMarket matrix coordinate real symmetric\n",
                      dense = "%%MatrixMarket matrix array real general\n";
    folder.write("saddle.mtx", sparse + "3 3 4\n1 1 2\n2 2 3\n3 1 1\n3 2 1\n");
    folder.write("mass.mtx", sparse + "1 1 1\n1 1 1\n");
    folder.write("fields.mtx", dense + "3 1\n0\n0\n1\n");
    folder.write("halves.mtx", dense + "3 1\n0.5\n0.5\n0.5\n");
    folder.write("neumann.mtx", sparse + "3 3 5\n1 1 0.1\n2 1 -0.1\n2 2 0.3\n3 2 -0.2\n3 3 0.2\n");
    const auto solve = [&](const std::string& rest) {
        return shell(folder, "krylith solve --json " + rest + device_flag(device));
    };
    const Run split =
        solve("saddle.mtx --config split --input fields=fields.mtx --input pressure_mass=mass.mtx");
    CHECK((split.status == 0 && split.json()["precond"] == "split" &&
           split.json()["warnings"].empty()));
    const Run singular = solve("neumann.mtx --input null_space=halves.mtx");
    CHECK(
        (singular.status == 0 && singular.says("project") && singular.says("only rounding noise")));
    CHECK(solve("neumann.mtx --rhs halves.mtx").json()["status"] == "inconsistent");
    CHECK(
        solve("saddle.mtx --solver sparse-lu --inner-rtol 0.1").says("--inner-rtol had no effect"));
    CHECK(solve("saddle.mtx --input fields=halves.mtx").says("expected whole numbers"));
    CHECK(solve("saddle.mtx --input fields").status == 2);
}

TEST_CASE("a tolerance below the rounding floor is named, and ends the attempts", "[cli]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    const Run run = shell(
        folder, "krylith solve grid7:6 --scalar float --rtol 1e-9 --json" + device_flag(device));
    CHECK(
        (run.status == 1 && run.json()["status"] == "stagnation" && run.json()["solver"] == "cg"));
    CHECK(run.json()["residual_floor"] > 1e-9);
    CHECK(run.says("the tolerance lies below what rounding allows"));
    CHECK_FALSE(run.says("also tried"));
}

}  // namespace
}  // namespace krylith::test
