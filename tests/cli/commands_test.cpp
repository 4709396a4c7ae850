#include "cli/patterns.hpp"
#include "tests/cli/program.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

const std::string wide_matrix =
    "%%MatrixMarket matrix coordinate complex general\n2 3 4\n1 1 1 1\n1 3 2 0\n2 2 0 3\n1 1 1 0\n";
const std::string small_system =
    "%%MatrixMarket matrix coordinate real symmetric\n2 2 3\n1 1 4\n2 1 1\n2 2 3\n";
const std::string array = "%%MatrixMarket matrix array real general\n";

Dense read_result(const TemporaryFolder& folder) {
    return get(read_vectors<Complex>(Device::host(), folder.path() / "out.mtx"));
}

TEST_CASE("info counts entries, and says which format it chose", "[cli]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    folder.write("a.mtx", wide_matrix);
    const auto info =
        shell(folder, "gzip a.mtx && krylith info a.mtx.gz --json" + device_flag(device)).json();
    CHECK(info["rows"] == 2);
    CHECK(info["cols"] == 3);
    CHECK(info["entries"] == 3);
    CHECK(info["device"] == device.name());
    CHECK(shell(folder, "krylith info grid7:12" + device_flag(device)).says("diagonals"));
}

TEST_CASE("generators have the sizes of their stencils", "[cli]") {
    const TemporaryFolder folder;
    const auto entries = [&](const std::string& name) {
        return shell(folder, "krylith info --json --device host " + name)
            .json()["entries"]
            .get<int>();
    };
    CHECK(entries("grid7:10") == 7 * 1000 - 6 * 100);
    CHECK(entries("grid27:10:general") == 28 * 28 * 28);
    CHECK(entries("block3:10") == 9 * 28 * 28 * 28);
    CHECK(entries("dense:30") == 900);
    CHECK(entries("mesh:10:permuted") == entries("mesh:10"));
    // Against all pairs of the same points.
    Index near_pairs = 0;
    for (Index k = 0; k < 1'000'000; ++k) {
        double squares = 0;
        for (int axis = 1; axis <= 3; ++axis)
            squares += std::pow(10 * (cli::hash(-axis, k / 1000) - cli::hash(-axis, k % 1000)), 2);
        near_pairs += Index{squares <= 1.547 * 1.547};
    }
    CHECK(entries("cloud:10") == near_pairs);
    CHECK(entries("cloud:10:sorted") == near_pairs);
    CHECK(entries("rmat:10") > 10 * 1024);
}

TEST_CASE("multiply applies each op, in each format", "[cli]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    folder.write("a.mtx", wide_matrix);
    folder.write("x3.mtx", array + "3 1\n1\n2\n3\n");
    folder.write("x2.mtx", array + "2 1\n1\n2\n");
    const auto multiply = [&](const std::string& flags) {
        CHECK(shell(folder, "krylith multiply a.mtx --out out.mtx " + flags + device_flag(device))
                  .status == 0);
        return read_result(folder);
    };
    CHECK(distance(multiply("--x x3.mtx --format dense"), column({{8, 1}, {0, 6}})) == 0);
    CHECK(distance(multiply("--x x2.mtx --op t --format ell"), column({{2, 1}, {0, 6}, 2})) == 0);
    CHECK(distance(multiply("--x x2.mtx --op c"), column({{2, -1}, {0, -6}, 2})) == 0);
}

TEST_CASE("solve says what it chose, and writes the solution", "[cli]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    folder.write("a.mtx", small_system);
    folder.write("b.mtx", array + "2 2\n6\n7\n0\n0\n");
    const std::string solve = "krylith solve --json" + device_flag(device);
    const auto report = shell(folder, solve + " a.mtx --rhs b.mtx --out out.mtx").json();
    CHECK(report["status"] == "converged");
    CHECK(report["solver"] == "cg");
    CHECK(report["residual"] <= 1e-8);
    CHECK(report["setup_seconds"] > 0);
    CHECK(report["solve_seconds"] > 0);
    CHECK(distance(read_result(folder), dense({{1, 0}, {2, 0}})) < 1e-12);
    CHECK(shell(folder, solve + " a.mtx --rhs b.mtx --x0 out.mtx").json()["iterations"] == 0);

    const Run limited = shell(folder, solve + " grid7:10:general --max-iters 3");
    CHECK(limited.status == 1);
    CHECK(limited.json()["status"] == "iteration_limit");
}

TEST_CASE("bad input and a missing GPU get their exit status and a cause", "[cli]") {
    const TemporaryFolder folder;
    folder.write("a.mtx", small_system);
    folder.write("x3.mtx", array + "3 1\n1\n2\n3\n");
    folder.write("out.mtx", "earlier");
    const auto check_fails = [&](const std::string& arguments, int status,
                                 const std::string& cause) {
        const Run run = shell(folder, "krylith " + arguments);
        CHECK((run.status == status && run.says(cause) && run.out.empty()));
    };
    check_fails("solve absent.mtx", 2, "absent.mtx: No such file");
    check_fails("solve a.mtx --solver magic", 2, "--solver");
    check_fails("solve a.mtx --device tpu", 2, "'tpu'");
    check_fails("solve a.mtx --device cuda:99", 3, "cannot use cuda:99");
    check_fails("solve a.mtx --device host --rtol -1", 2, "rtol is -1");
    check_fails("info grid7:0 --device host", 2, "expected 1 to");
    check_fails("multiply a.mtx --x x3.mtx --out out.mtx --device host", 2,
                "x3.mtx is 3 x 1; expected 2 rows");
    CHECK(read_text(folder.path() / "out.mtx") == "earlier");
}

TEST_CASE("the benchmarks time ours and a baseline for each task", "[cli]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    const auto check_tasks = [&](const std::string& arguments,
                                 const std::vector<std::string>& tasks) {
        const Run run =
            shell(folder, "krylith bench " + arguments + " --json" + device_flag(device));
        REQUIRE(run.status == 0);
        const auto rows = run.json()["rows"];
        for (const std::string& task : tasks) {
            for (const char* role : {"ours", "baseline"}) {
                CAPTURE(task, role);
                CHECK(std::any_of(rows.begin(), rows.end(), [&](const auto& row) {
                    return row["task"] == task && row["role"] == role && row["microseconds"] > 0;
                }));
            }
        }
    };
    check_tasks("spmv mesh:6 dense:40 --columns 1,8 --scalar complex-float --setup",
                {"spmv", "spmm8", "gemv", "gemm8"});
    check_tasks("solve grid7:6", {"cg", "bicgstab", "gmres", "amg"});
    check_tasks("solve grid7:6 --solver cg --precond fsai --columns 1,8 --setup",
                {"cg8", "fsai", "fsai-refresh"});
    check_tasks("dense dense:90 --tile 32 --scalar complex-double",
                {"gemm-pageable", "symm", "getrf", "potrf"});
}

TEST_CASE("a file's name stays text in SVG, CSV and JSON", "[cli]") {
    const TemporaryFolder folder;
    folder.write("=<b>&\",.mtx", small_system);
    const std::string name = " '=<b>&\",.mtx' --device host --plot plot.svg";
    const auto check_plot = [&] {
        const std::string svg = read_text(folder.path() / "plot.svg");
        CHECK(svg.find("=&#60;b&#62;&#38;") != std::string::npos);
        CHECK(svg.ends_with("</svg>\n"));
        std::filesystem::remove(folder.path() / "plot.svg");
    };
    CHECK(shell(folder, "krylith info --json" + name).json()["matrix"] == "=<b>&\",.mtx");
    check_plot();
    CHECK(shell(folder, "krylith solve" + name).status == 0);
    check_plot();
    CHECK(shell(folder, "krylith bench spmv --csv" + name).says("\n\"'=<b>&\"\",.mtx\",\"spmv\""));
    check_plot();
}

}  // namespace
}  // namespace krylith::test
