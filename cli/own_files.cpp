#include "cli/own_files.hpp"

#include <krylith/output_file.hpp>

#include "cli/patterns.hpp"

namespace krylith::cli {

namespace fs = std::filesystem;
using detail::OutputFile;

bool is_same_file(const std::string& first, const std::string& second) {
    if (first.empty() || second.empty()) return false;
    std::error_code ignored;
    if (fs::exists(first, ignored))
        return fs::is_regular_file(first, ignored) && fs::equivalent(first, second, ignored);
    const auto place = [&](const std::string& name) {
        return fs::weakly_canonical(fs::absolute(name, ignored), ignored);
    };
    return place(first) == place(second);
}

void require_safe_outputs(const Settings& settings, bool converts) {
    using Named = std::pair<std::string, std::string>;
    const Named outputs[] = {{"--out", settings.out},
                             {"--plot", settings.plot},
                             {"--report", settings.report},
                             {"--timeline", settings.timeline}};
    std::vector<Named> inputs{{"MATRIX", settings.matrix}, {"--rhs", settings.rhs},
                              {"--mass", settings.mass},   {"--x", settings.x},
                              {"--x0", settings.x0},       {"--near-null", settings.near_null}};
    for (const std::string& name : settings.matrices) inputs.emplace_back("MATRIX", name);
    for (const auto& [name, path] : settings.inputs) inputs.emplace_back("--input " + name, path);

    for (const auto& [flag, path] : outputs) {
        if (path.empty()) continue;
        for (const auto& [role, source] : inputs) {
            const bool is_meant =
                flag == "--out" && (role == "--x0" || (role == "MATRIX" && converts));
            if (!is_meant && !Generator::parse(source) && is_same_file(source, path))
                detail::refuse(flag, " ", path, " would replace the input ", role, " ", source,
                               "; expected another file");
        }
        for (const auto& [other_flag, other] : outputs) {
            // What goes to an open descriptor is appended.
            if (other_flag != flag && is_same_file(path, other) &&
                !OutputFile::is_written_directly(path))
                detail::refuse(flag, " and ", other_flag, " both name ", path,
                               "; expected a file for each");
        }
        OutputFile::require_writable(path);
    }
}

}  // namespace krylith::cli
