#pragma once

#include "cli/settings.hpp"

namespace krylith::cli {

bool is_same_file(const std::string& first, const std::string& second);

/// Refuses an output that cannot be written, or that would replace an input or another output.
/// `--out` may replace the first guess, and the matrix of a command that `converts` it.
void require_safe_outputs(const Settings& settings, bool converts);

}  // namespace krylith::cli
