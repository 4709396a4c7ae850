#pragma once

#include <string>
#include <vector>

#include <krylith/solver.hpp>

namespace krylith::cli {

/// At any size: past 256 rows or columns, a cell's shade shows how many entries it holds.
void plot_pattern(const std::string& path, const std::string& title, Index cols,
                  const std::vector<Index>& offsets, const std::vector<Index>& columns);

void plot_history(const std::string& path, const std::string& title, const Report& report);

/// Ours against the best baseline.
struct BarPair {
    std::string label, baseline_name;
    double ours, baseline;
};
void plot_bars(const std::string& path, const std::string& title,
               const std::vector<BarPair>& pairs);

}  // namespace krylith::cli
