#include "tests/cli/program.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

TEST_CASE("solve reaches every method and preconditioner by name", "[cli]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    for (const std::string flags :
         {"--solver fcg --precond fsai", "--solver block-cg --precond ic0 --sweeps 3",
          "--solver minres --precond chebyshev --degree 2",
          "--solver idr --shadow-vectors 2 --precond ilu0 --shift 0.1",
          "--solver lsmr --precond block-jacobi --block-size 8",
          "--solver fgmres --inner bicgstab --inner-iters 5",
          "--inner cg --inner-rtol 1e-3 --mixed --rtol 1e-11", "--solver lu --max-iters 1",
          "--solver cholesky --max-iters 1", "--solver lu --mixed --max-iters 9 --rtol 1e-11"}) {
        const auto report =
            shell(folder, "krylith solve grid7:5 --json " + flags + device_flag(device)).json();
        CHECK(report["status"] == "converged");
    }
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
        const Run run =
            shell(folder, "krylith solve --precond amg --json " + model + device_flag(device));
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

TEST_CASE("a tolerance below the rounding floor is named, and ends the attempts", "[cli]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    const Run run = shell(
        folder, "krylith solve grid7:6 --scalar float --rtol 1e-9 --json" + device_flag(device));
    CHECK(
        (run.status == 1 && run.json()["status"] == "stagnation" && run.json()["solver"] == "cg"));
    CHECK(run.json()["residual_floor"] > 1e-9);
    CHECK(run.says("the tolerance lies below what rounding allows"));
    CHECK_FALSE(run.says("trying another"));
}

}  // namespace
}  // namespace krylith::test
