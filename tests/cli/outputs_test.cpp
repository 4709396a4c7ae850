#include <unistd.h>

#include "tests/cli/program.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

const std::string matrix = "%%MatrixMarket matrix coordinate real general\n2 2 2\n1 1 2\n2 2 4\n";

TEST_CASE("no output replaces an input or another output", "[cli]") {
    const TemporaryFolder folder;
    folder.write("A", matrix);
    folder.write("b", "2\n8\n");
    REQUIRE(shell(folder, "ln -s A soft; ln b hard; mkdir sub").status == 0);
    const std::string system =
        "%%MatrixMarket matrix coordinate real general\n%%AMGX rhs\n2 2 2\n1 1 2\n2 2 4\n2\n8\n";
    folder.write("both", system);
    for (const std::string arguments :
         {"solve A --out soft", "solve soft --plot sub/../A", "solve A --rhs b --report hard",
          "solve /dev/stdin --out A <A", "solve A --rhs b --x0 b --out b",
          "solve A --x0 b --plot b", "solve A --near-null b --out b",
          "solve A --input fields=b --out b", "info A --plot A", "multiply A --x b --out b",
          "bench spmv grid7:2 A --plot A", "info both --out both", "solve A --x0 both --out both",
          "solve A --out new --report sub/../new", "info A --out new --plot new"}) {
        const Run run = shell(folder, "krylith " + arguments + " --device host");
        CHECK((run.status == 2 && (run.says("would replace") || run.says("both name"))));
        CHECK(read_text(folder.path() / "A") == matrix);
        CHECK(read_text(folder.path() / "b") == "2\n8\n");
        CHECK(read_text(folder.path() / "both") == system);
        CHECK(!std::filesystem::exists(folder.path() / "new"));
    }
    folder.write("x", "0\n0\n");
    CHECK(shell(folder,
                "krylith info A --out A && krylith solve A --rhs b --x0 x --out x "
                "--plot /dev/null --report /dev/null")
              .status == 0);
    CHECK(distance(get(read_vectors(Device::host(), folder.path() / "x")), column({1, 2})) < 1e-8);
}

TEST_CASE("a write-protected file stays as it is", "[cli]") {
    const TemporaryFolder folder;
    const auto path = folder.write("kept", "results");
    REQUIRE(shell(folder, "chmod 777 .; chmod 444 kept").status == 0);
    const MultiVector<double> x(Device::host(), 2);
    // Protection does not bind root.
    const bool is_root = geteuid() == 0;
    if (is_root) REQUIRE(seteuid(65534) == 0);
    CHECK(error_of([&] { write_vectors(folder.path() / "free", x); }).empty());
    CHECK_REFUSED("Permission denied", write_vectors(path, x));
    if (is_root) REQUIRE(seteuid(0) == 0);
    CHECK(read_text(path) == "results");
}

TEST_CASE("solve says where b came from, and never drops a file's own", "[cli]") {
    const TemporaryFolder folder;
    folder.write("A", matrix);
    folder.write("b.txt", "2\n8\n");
    folder.write("load", "2\n8\n");
    REQUIRE(shell(folder, "tar cf named A b.txt; tar cf unnamed A load").status == 0);
    if (shell(folder, "krylith info named").says("need libarchive")) SKIP("it needs libarchive");
    for (const auto& [arguments, origin] : {std::pair("named", "'b.txt' in named"),
                                            {"unnamed --rhs load", "load"},
                                            {"A", "A times ones"},
                                            {"rmat:6", "a hashed vector"}}) {
        const Run run = shell(folder, std::string("krylith solve --json ") + arguments);
        CHECK((run.status == 0 && run.json()["rhs"] == origin));
    }
    const Run run = shell(folder, "krylith solve unnamed");
    CHECK((run.status == 2 && run.says("'load'") && run.says("--rhs")));
    const Run linked = shell(folder, "ln -s load b; tar cf linked A b; krylith solve linked");
    CHECK((linked.status == 2 && linked.says("is a link")));
}

}  // namespace
}  // namespace krylith::test
