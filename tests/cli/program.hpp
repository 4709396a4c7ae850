#pragma once

#include <sys/wait.h>

#include <cstdlib>
#include <nlohmann/json.hpp>

#include "tests/support/catch.hpp"
#include "tests/support/files.hpp"

namespace krylith::test {

struct Run {
    int status;
    std::string out, err;

    nlohmann::json json() const { return nlohmann::json::parse(out); }
    bool says(const std::string& part) const { return (out + err).find(part) != std::string::npos; }
};

/// Runs a shell command in `folder`, where `krylith` is the program beside the tests.
inline Run shell(const TemporaryFolder& folder, const std::string& command) {
    const auto build = std::filesystem::read_symlink("/proc/self/exe").parent_path();
    const std::string line = "cd '" + folder.path().string() + "' && PATH='" + build.string() +
                             "':$PATH && (" + command + ") >stdout 2>stderr";
    const int status = std::system(line.c_str());
    Run run{WEXITSTATUS(status), read_text(folder.path() / "stdout"),
            read_text(folder.path() / "stderr")};
    UNSCOPED_INFO(command << "\n" << run.out.substr(0, 2000) << run.err);
    return run;
}

inline std::string device_flag(const Device& device) {
    return device.is_cuda() ? " --device cuda" : " --device host";
}

}  // namespace krylith::test
