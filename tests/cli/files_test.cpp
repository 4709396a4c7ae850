#include <chrono>

#include "tests/cli/program.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

const std::string banner = "%%MatrixMarket matrix coordinate real general\n";

TEST_CASE("files as people save them read like clean ones", "[cli]") {
    const TemporaryFolder folder;
    const Dense expected = column({1.5, -200, 0.003});
    for (const std::string text :
         {"1.5\n-200\n0.003", "\xEF\xBB\xBF# \xCE\xB2\r\n +1.5\r\n\r\n-2D+2\r\n# more\r\n3e-3\r\n",
          "1.5\r-0.2+003\r.003\r",
          "%%MATRIXMARKET Matrix Array Real General\r\n% "
          "\xE9\r\n\r\n3\t1\r\n1.5\r\n-2d2\r\n+3E-3\r\n"}) {
        CAPTURE(text);
        CHECK(distance(get(read_vectors(Device::host(), folder.write("b", text))), expected) == 0);
    }
    CHECK_REFUSED("b:2: the value is '2,5'; expected a number, with a point",
                  read_vectors(Device::host(), folder.write("b", "1\n2,5\n")));
    CHECK_REFUSED("b:1: found an extra '2'",
                  read_vectors(Device::host(), folder.write("b", "1 2\n")));
    CHECK_REFUSED("banner", read_matrix(Device::host(), folder.write("b", "1\n2\n")));
}

TEST_CASE("input past a limit is refused quickly", "[cli]") {
    const TemporaryFolder folder;
    folder.write("banner", banner);
    folder.write("a.mtx", banner + "1 1 1\n1 1 1\n");
    folder.write("promise.mtx", banner + "9 9 5000000\n1 1 1\n");
    folder.write("vast.mtx", banner + "900000000000 9 1\n1 1 1\n");
    // AddressSanitizer needs terabytes of address space.
#ifdef __SANITIZE_ADDRESS__
    const std::string limit;
#else
    const std::string limit = "ulimit -v 4000000; ";
#endif
    const auto check_refused = [&](const std::string& command, const std::string& cause) {
        const auto start = std::chrono::steady_clock::now();
        const Run run = shell(folder, limit + command + " --device host");
        CHECK((run.status == 2 && run.says(cause)));
        CHECK(std::chrono::steady_clock::now() - start < std::chrono::seconds(20));
    };
    check_refused("krylith info promise.mtx", "promise.mtx:2: the header promises 5000000 entries");
    check_refused("krylith info vast.mtx", "vast.mtx:2: a matrix of these sizes needs");
    check_refused("(cat banner; echo 9 9 900000000000) | krylith info /dev/stdin",
                  "bytes of memory");
    check_refused("krylith info /dev/zero", "longer than the limit");
    check_refused("(cat banner; yes '% on and on') | gzip -1 | krylith info /dev/stdin",
                  "comments or blanks");
    check_refused("yes 1 | gzip -1 | krylith solve a.mtx --rhs /dev/stdin",
                  "more than the 1 numbers");
    check_refused("gzip -c a.mtx | head -c 40 | krylith info /dev/stdin", "unexpected end of file");
}

TEST_CASE("a full disk or a closed pipe is an error, and leaves an earlier file whole", "[cli]") {
    const TemporaryFolder folder;
    folder.write("x.mtx", "earlier");
    const std::string solve = "krylith solve grid7:20 --rtol 0.1 --device host";
    const Run too_large = shell(folder, "ulimit -f 8; " + solve + " --out x.mtx");
    CHECK((too_large.status == 2 && too_large.says("cannot write x.mtx")));
    CHECK(read_text(folder.path() / "x.mtx") == "earlier");
    CHECK(shell(folder, "ls -A").out == "stderr\nstdout\nx.mtx\n");

    CHECK(shell(folder, solve + " --out /dev/full").status == 2);
    CHECK(shell(folder, solve + " >/dev/full").status == 2);
    CHECK(shell(folder, "(" + solve + " --out /dev/stdout; echo status $? >&2) | true")
              .says("status 2"));
}

TEST_CASE("output to an open descriptor appends as the shell was told to", "[cli]") {
    const TemporaryFolder folder;
    for (const char* redirection : {"/dev/stdout >>log", "/dev/fd/3 3>>log >&3"}) {
        folder.write("log", "earlier\n");
        CHECK(shell(folder, std::string("krylith solve grid7:2 --device host --out ") + redirection)
                  .status == 0);
        const std::string log = read_text(folder.path() / "log");
        CHECK(log.starts_with("earlier\n%%MatrixMarket"));
        CHECK(log.find("converged") != std::string::npos);
    }
}

TEST_CASE("output that cannot be written is refused before the input is read", "[cli]") {
    const TemporaryFolder folder;
    for (const std::string flag : {"--out missing/x.mtx", "--plot missing/x.svg", "--out ."}) {
        const Run run = shell(folder, "krylith solve absent.mtx " + flag);
        CHECK((run.status == 2 && run.says("cannot write " + flag.substr(flag.find(' ') + 1))));
    }
}

TEST_CASE("a signal during a write leaves no file", "[cli]") {
    const TemporaryFolder folder;
    const Run run = shell(folder,
                          "mkdir out; krylith info grid7:50 --device host --out out/A.mtx.gz & "
                          "until [ -n \"$(find out -type f -size +0)\" ]; do sleep 0.01; done; "
                          "kill -TERM $!; wait $!; echo $?; ls -A out");
    CHECK(run.out == "143\n");
}

}  // namespace
}  // namespace krylith::test
