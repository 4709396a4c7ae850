#include <regex>

#include <krylith/version.hpp>

#include "tests/cli/program.hpp"

namespace krylith::test {
namespace {

TEST_CASE("the program has every flag and choice that was released", "[cli]") {
    const TemporaryFolder folder;
    const auto commands = released_program()["flags"];
    for (const auto& command : commands.items()) {
        const std::string help = shell(folder, "krylith " + command.key() + " --help").out;
        for (const auto& flag : command.value().items()) {
            CAPTURE(command.key(), flag.key());
            std::smatch line;
            REQUIRE(std::regex_search(
                help, line, std::regex("\n *(?:-h, *)?" + flag.key() + "(?= |\n)([^\n]*)")));
            for (const std::string choice : flag.value())
                CHECK(std::regex_search(line.str(1), std::regex("[{,]" + choice + "[,}]")));
        }
    }
}

TEST_CASE("released command lines still run, and give their JSON keys", "[cli]") {
    const TemporaryFolder folder;
    const auto runs = released_program()["runs"];
    for (const auto& released : runs) {
        const std::string arguments = released["arguments"];
        const Run run = shell(folder, "krylith " + arguments + " --json --device host");
        REQUIRE(run.status == 0);
        for (const std::string key : released["keys"]) {
            CAPTURE(arguments, key);
            CHECK(run.json().contains(nlohmann::json::json_pointer(key)));
        }
    }
}

TEST_CASE("the version's text and numbers agree, in the program too", "[cli]") {
    const std::string version =
        detail::text(KRYLITH_VERSION_MAJOR, ".", KRYLITH_VERSION_MINOR, ".", KRYLITH_VERSION_PATCH);
    CHECK(version == KRYLITH_VERSION_STRING);
    CHECK(shell(TemporaryFolder(), "krylith --version").out == version + "\n");
    CHECK(read_text(KRYLITH_SOURCE "/CHANGELOG.md").find("\n## " + version) != std::string::npos);
}

}  // namespace
}  // namespace krylith::test
