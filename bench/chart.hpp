#pragma once

#include <string>
#include <vector>

namespace krylith::bench {

void save_picture(const std::string& path, const std::string& markup);

/// Ours against the best baseline.
struct BarPair {
    std::string label, baseline_name;
    double ours, baseline;
};
void plot_bars(const std::string& path, const std::string& title,
               const std::vector<BarPair>& pairs);

}  // namespace krylith::bench
