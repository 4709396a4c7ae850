#include "tests/cli/program.hpp"
#include "tests/support/spectra.hpp"

namespace krylith::test {
namespace {

/// Runs `start` on a pencil from files, and checks the values that it prints and the vectors.
void check_program(const std::string& start, const Device& device) {
    const TemporaryFolder folder;
    const KnownPencil known = membrane(9, false);
    write_matrix(folder.path() / "A.mtx", put<double>(Device::host(), known.A));
    write_matrix(folder.path() / "M.mtx", put<double>(Device::host(), known.M));
    for (const auto& [flags, options] :
         {std::pair("", EigenOptions{}),
          {" --which highest", {.which = Spectrum::highest}},
          {" --nearest 0.8 --x0 x.mtx", {.which = Spectrum::nearest, .shift = 0.8}}}) {
        const Run run =
            shell(folder, start + "eigenpairs A.mtx --mass M.mtx -k 3 --out x.mtx --json" + flags +
                              device_flag(device));
        REQUIRE(run.status == 0);
        EigenReport report;
        const auto printed = run.json();
        for (const auto& pair : printed.at("pairs")) {
            report.values.push_back(pair.at("value"));
            report.pairs.push_back({.residual = pair.at("residual")});
        }
        check_pairs(report, known.A, &known.M,
                    get(read_vectors(Device::host(), folder.path() / "x.mtx")),
                    in_order(known.of_both, options), 1e-6);
    }
}

TEST_CASE("the program finds eigenpairs", "[cli]") {
    ON_EVERY_DEVICE;
    check_program("krylith ", device);
}

TEST_CASE("the program draws a spectrum, and says when it has none", "[cli]") {
    const TemporaryFolder folder;
    const Run drawn = shell(folder, "krylith eigenpairs grid7:5 -k 2 --plot s.svg --report r.html");
    REQUIRE(drawn.status == 0);
    // Each row of the generator sums to the first value under the table's heading.
    CHECK(std::abs(std::stod(drawn.out.substr(drawn.out.rfind("status\n") + 7)) - 1e-4) < 1e-14);
    CHECK(read_text(folder.path() / "s.svg").find(">eigenvalues<") != std::string::npos);
    CHECK(read_text(folder.path() / "r.html").find("<svg") != std::string::npos);
    const Run cut = shell(folder, "krylith eigenpairs grid7:9 --config none --max-iters 2");
    CHECK((cut.status == 1 && cut.says("iteration_limit")));
    const Run drifting = shell(folder, "krylith eigenpairs convdiff:5");
    CHECK((drifting.status == 2 && drifting.says("symmetric")));
    const Run unsafe = shell(folder, "krylith eigenpairs grid7:5 --mass r.html --out r.html");
    CHECK((unsafe.status == 2 && unsafe.says("would replace")));
}

#if KRYLITH_WITH_MPI
TEST_CASE("under mpirun, the program finds eigenpairs", "[.launch]") {
    check_program("mpirun -n 3 krylith ", Device::host());
}
#endif

}  // namespace
}  // namespace krylith::test
