#include <algorithm>
#include <cmath>

#include <krylith/error.hpp>
#include <krylith/pictures.hpp>

namespace krylith::detail {
namespace {

/// 1, 2 or 5 times a power of ten, such that `span` holds at most `count` steps.
Index round_step(Index span, Index count) {
    for (Index power = 1;; power *= 10) {
        for (const Index digit : {1, 2, 5}) {
            if (digit * power * count >= span) return digit * power;
        }
    }
}

}  // namespace

std::string pattern_picture(const std::string& title, Index cols, const std::vector<Index>& offsets,
                            const std::vector<Index>& columns) {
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
    svg.label(left, 26, shortened(title, 60), "start", 14, true);
    svg.label(left, 46,
              text(rows, " x ", cols, ", ", columns.size(), " entries",
                   span > 1 ? text("; a cell is ", span, " x ", span, ", darker with more entries")
                            : ""));
    svg.rectangle(left - 1, top - 1, at(across) + 2, at(down) + 2, colour::grey);
    svg.rectangle(left, top, at(across), at(down), "white");
    const double fullest =
        std::log1p(static_cast<double>(*std::max_element(counts.begin(), counts.end())));
    for (Index k = 0; k < down * across; ++k) {
        if (counts[k] == 0) continue;
        svg.rectangle(left + at(k % across), top + at(k / across), cell, cell, colour::blue,
                      0.2 + 0.8 * std::log1p(static_cast<double>(counts[k])) / fullest);
    }
    return svg.finished();
}

std::string history_picture(const Curves& curves) {
    constexpr double left = 64, top = 60, width = 600, height = 320;
    constexpr const char* colours[] = {colour::blue, "#d9730d", "#2e8b57",
                                       "#b0306a",    "#6a4fb3", colour::grey};
    const auto drawable = [](double residual) { return residual > 0 && std::isfinite(residual); };
    int low = -1, high = 0;
    Index last = 1;
    for (const std::vector<double>& history : curves.histories) {
        last = std::max(last, std::ssize(history) - 1);
        for (const double residual : history) {
            if (!drawable(residual)) continue;
            low = std::min(low, static_cast<int>(std::floor(std::log10(residual))));
            high = std::max(high, static_cast<int>(std::ceil(std::log10(residual) - 1e-9)));
        }
    }
    const auto x = [&](Index iteration) {
        return left + width * static_cast<double>(iteration) / static_cast<double>(last);
    };
    const auto y = [&](double exponent) { return top + height * (high - exponent) / (high - low); };

    Svg svg(left + width + 32, top + height + 52);
    svg.label(left, 26, shortened(curves.title, 72), "start", 14, true);
    svg.label(left, 46, "estimate of |b - Ax| / |b|; " + curves.outcome);
    for (int exponent = high; exponent >= low;
         exponent -= static_cast<int>(round_step(high - low, 12))) {
        svg.line(left, y(exponent), left + width, y(exponent), colour::faint);
        svg.label(left - 8, y(exponent) + 4, text("1e", exponent), "end");
    }
    for (Index iteration = 0; iteration <= last; iteration += round_step(last, 8)) {
        svg.line(x(iteration), top, x(iteration), top + height, colour::faint);
        svg.label(x(iteration), top + height + 18, std::to_string(iteration), "middle");
    }
    svg.label(left + width / 2, top + height + 40, "iteration", "middle");
    for (std::size_t j = 0; j < curves.histories.size(); ++j) {
        const std::vector<double>& history = curves.histories[j];
        std::string points;
        for (Index k = 0; k < std::ssize(history); ++k) {
            if (k % (last / 2000 + 1) != 0 && k + 1 != std::ssize(history)) continue;
            if (history[k] == 0 || drawable(history[k]))
                points += text(x(k), ",", y(history[k] == 0 ? low : std::log10(history[k])), " ");
        }
        svg.polyline(points, colours[j % std::size(colours)], 1.5);
    }
    return svg.finished();
}

}  // namespace krylith::detail
