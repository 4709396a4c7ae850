#include "cli/plot/plots.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>

#include "cli/plot/svg.hpp"

namespace krylith::cli {
namespace {

/// Keeps the end, where a path has its file's name.
std::string shortened(const std::string& text, std::size_t length) {
    return text.size() <= length ? text : "..." + text.substr(text.size() - length + 3);
}

/// 1, 2 or 5 times a power of ten, such that `span` holds at most `count` steps.
Index round_step(Index span, Index count) {
    for (Index power = 1;; power *= 10) {
        for (const Index digit : {1, 2, 5}) {
            if (digit * power * count >= span) return digit * power;
        }
    }
}

}  // namespace

void plot_pattern(const std::string& path, const std::string& title, Index cols,
                  const std::vector<Index>& offsets, const std::vector<Index>& columns) {
    constexpr Index most_cells = 256;
    constexpr double side = 512, left = 24, top = 60;
    const Index rows = std::ssize(offsets) - 1;
    const Index span = (std::max<Index>({rows, cols, 1}) + most_cells - 1) / most_cells;
    const Index down = std::max<Index>(1, (rows + span - 1) / span),
                across = std::max<Index>(1, (cols + span - 1) / span);
    std::vector<Index> counts(down * across);
    for (Index row = 0; row < rows; ++row) {
        for (Index k = offsets[row]; k < offsets[row + 1]; ++k)
            ++counts[row / span * across + columns[k] / span];
    }

    const double cell = std::floor(side / static_cast<double>(std::max(down, across)));
    const auto at = [&](Index cells) { return cell * static_cast<double>(cells); };
    Svg svg(side + 2 * left, top + at(down) + left);
    svg.text(left, 26, shortened(title, 60), "start", 14, true);
    svg.text(
        left, 46,
        fmt::format(
            "{} x {}, {} entries{}", rows, cols, columns.size(),
            span > 1 ? fmt::format("; a cell is {0} x {0}, darker with more entries", span) : ""));
    svg.rectangle(left - 1, top - 1, at(across) + 2, at(down) + 2, colour::grey);
    svg.rectangle(left, top, at(across), at(down), "white");
    const double fullest =
        std::log1p(static_cast<double>(*std::max_element(counts.begin(), counts.end())));
    for (Index k = 0; k < down * across; ++k) {
        if (counts[k] == 0) continue;
        svg.rectangle(left + at(k % across), top + at(k / across), cell, cell, colour::blue,
                      0.2 + 0.8 * std::log1p(static_cast<double>(counts[k])) / fullest);
    }
    svg.save(path);
}

void plot_history(const std::string& path, const std::string& title, const Report& report) {
    constexpr double left = 64, top = 60, width = 600, height = 320;
    constexpr const char* colours[] = {colour::blue, "#d9730d", "#2e8b57",
                                       "#b0306a",    "#6a4fb3", colour::grey};
    const auto drawable = [](double residual) { return residual > 0 && std::isfinite(residual); };
    int low = -1, high = 0;
    for (const ColumnReport& column : report.columns) {
        for (const double residual : column.history) {
            if (!drawable(residual)) continue;
            low = std::min(low, static_cast<int>(std::floor(std::log10(residual))));
            high = std::max(high, static_cast<int>(std::ceil(std::log10(residual) - 1e-9)));
        }
    }
    const Index last = std::max<Index>(report.iterations, 1);
    const auto x = [&](Index iteration) {
        return left + width * static_cast<double>(iteration) / static_cast<double>(last);
    };
    const auto y = [&](double exponent) { return top + height * (high - exponent) / (high - low); };

    Svg svg(left + width + 32, top + height + 52);
    svg.text(left, 26, shortened(title, 72), "start", 14, true);
    svg.text(left, 46,
             fmt::format("estimate of |b - Ax| / |b|; {} after {} iterations, at a true {:.2e}",
                         to_string(report.status), report.iterations, report.residual));
    for (int exponent = high; exponent >= low;
         exponent -= static_cast<int>(round_step(high - low, 12))) {
        svg.line(left, y(exponent), left + width, y(exponent), colour::faint);
        svg.text(left - 8, y(exponent) + 4, fmt::format("1e{}", exponent), "end");
    }
    for (Index iteration = 0; iteration <= last; iteration += round_step(last, 8)) {
        svg.line(x(iteration), top, x(iteration), top + height, colour::faint);
        svg.text(x(iteration), top + height + 18, std::to_string(iteration), "middle");
    }
    svg.text(left + width / 2, top + height + 40, "iteration", "middle");
    for (std::size_t j = 0; j < report.columns.size(); ++j) {
        const std::vector<double>& history = report.columns[j].history;
        std::string points;
        for (Index k = 0; k < std::ssize(history); ++k) {
            if (k % (last / 2000 + 1) != 0 && k + 1 != std::ssize(history)) continue;
            if (history[k] == 0 || drawable(history[k]))
                points += fmt::format("{:.1f},{:.1f} ", x(k),
                                      y(history[k] == 0 ? low : std::log10(history[k])));
        }
        svg.polyline(points, colours[j % std::size(colours)], 1.5);
    }
    svg.save(path);
}

void plot_bars(const std::string& path, const std::string& title,
               const std::vector<BarPair>& pairs) {
    constexpr double left = 230, top = 72, width = 400, bar = 13, pitch = 36;
    double fastest = 1;
    for (const BarPair& pair : pairs) fastest = std::max(fastest, pair.baseline / pair.ours);
    const double unit = width / fastest;

    Svg svg(left + width + 190, top + pitch * static_cast<double>(pairs.size()) + 8);
    svg.text(16, 26, shortened(title, 90), "start", 14, true);
    svg.rectangle(16, 40, 12, 12, colour::blue);
    svg.text(34, 50, "Krylith");
    svg.rectangle(96, 40, 12, 12, colour::grey);
    svg.text(114, 50, "the best baseline. Bars show speed relative to it: longer is faster.");
    double y = top;
    for (const BarPair& pair : pairs) {
        const double speedup = pair.baseline / pair.ours;
        svg.text(left - 10, y + bar + 4, shortened(pair.label, 34), "end");
        svg.rectangle(left, y, unit * speedup, bar, colour::blue);
        svg.text(left + unit * speedup + 6, y + 11,
                 fmt::format("{:.2f}x, {:.1f} us", speedup, pair.ours), "start", 12, true);
        svg.rectangle(left, y + bar + 1, unit, bar, colour::grey);
        svg.text(left + unit + 6, y + bar + 12,
                 fmt::format("{}, {:.1f} us", pair.baseline_name, pair.baseline), "start", 11);
        y += pitch;
    }
    svg.save(path);
}

}  // namespace krylith::cli
