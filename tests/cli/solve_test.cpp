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
          "--inner cg --inner-rtol 1e-3 --mixed --rtol 1e-11"}) {
        const auto report =
            shell(folder, "krylith solve grid7:5 --json " + flags + device_flag(device)).json();
        CHECK(report["status"] == "converged");
    }
    CHECK(shell(folder, "krylith solve grid7:5 --device host --mixed --precond none")
              .says("--mixed needs"));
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

}  // namespace
}  // namespace krylith::test
