#include "tests/cli/program.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

std::string on_ranks(int count) { return "mpirun -n " + std::to_string(count) + " krylith "; }

TEST_CASE("under mpirun, each generator gives the serial product and iteration count",
          "[.launch]") {
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    const auto result = [&](const std::string& name) {
        return get(read_vectors(Device::host(), folder.path() / name));
    };
    int turn = 0;
    for (const std::string name : {"grid7:9", "grid27:7", "block3:4", "mesh:9", "mesh:7:permuted",
                                   "elasticity:4", "jump:7"}) {
        // The jumps send the estimate to the rounding floor, where the order of sums counts.
        const std::string command = "solve " + name + " --solver cg --precond jacobi --json" +
                                    (name == "jump:7" ? " --etol 0" : "") + device_flag(device);
        const int count = 4 - turn++ % 4;
        const auto serial = shell(folder, "krylith " + command + " --out serial.mtx").json();
        const auto shared = shell(folder, on_ranks(count) + command + " --out shared.mtx").json();
        CHECK((shared["status"] == "converged" && shared.value("ranks", 1) == count));
        CHECK(shared.contains("ranks") == (count > 1));
        CHECK(std::abs(shared["iterations"].get<int>() - serial["iterations"].get<int>()) <= 2);
        CHECK(distance(result("shared.mtx"), result("serial.mtx")) <=
              1e-5 * result("serial.mtx").norm());
    }
    write_vectors(folder.path() / "x.mtx",
                  put<double>(Device::host(), Random(10, false).block(512, 2)));
    for (const std::string name : {"rmat:9:permuted --op t", "rmat:9:general:bordered"}) {
        const std::string command = "multiply " + name + " --x x.mtx" + device_flag(device);
        CHECK(shell(folder, "krylith " + command + " --out serial.mtx").status == 0);
        CHECK(shell(folder, on_ranks(3) + command + " --out shared.mtx").status == 0);
        CHECK(distance(result("shared.mtx"), result("serial.mtx")) <= 1e-11);
    }
}

TEST_CASE("under mpirun, the program chooses, reads files, benchmarks and fails as one",
          "[.launch]") {
    const TemporaryFolder folder;
    CHECK(
        shell(folder, on_ranks(2) + "solve elasticity:6 --precond amg --mixed").says("converged"));
    REQUIRE(shell(folder, "krylith info convdiff:6 --out a.mtx").status == 0);
    CHECK(shell(folder, on_ranks(3) + "solve a.mtx --json").json()["solver"] == "bicgstab");
    for (const std::string bench :
         {"spmv rmat:8 --columns 1,3", "solve grid7:6 --solver sr-cg --precond ic0"}) {
        const Run run = shell(folder, on_ranks(2) + "bench " + bench + " --json");
        REQUIRE(run.status == 0);
        const auto rows = run.json().at("rows");
        CHECK((rows.size() == 2 && rows[0]["microseconds"] > 0 && rows[1]["microseconds"] > 0));
    }
    const Run missing = shell(folder, on_ranks(2) + "solve absent.mtx");
    CHECK((missing.status == 2 && missing.says("absent.mtx") &&
           missing.err.find("krylith: ") == missing.err.rfind("krylith: ")));
    const Run alone =
        shell(folder, "mpirun -n 1 krylith solve a.mtx : -n 1 krylith solve absent.mtx");
    CHECK((alone.status == 2 && alone.says("on rank 1: ")));
}

}  // namespace
}  // namespace krylith::test
