#include <algorithm>
#include <cmath>
#include <iomanip>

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

std::string spectrum_picture(const std::vector<double>& values,
                             const std::vector<double>& residuals,
                             const std::vector<bool>& converged) {
    constexpr double left = 96, top = 44, width = 568, height = 220, gap = 44, lower_height = 110;
    constexpr int least_exponent = -16;
    const Index count = std::ssize(values);
    double low = HUGE_VAL, high = -HUGE_VAL;
    for (const double value : values) {
        if (!std::isfinite(value)) continue;
        low = std::min(low, value);
        high = std::max(high, value);
    }
    if (low > high) return "";
    const double margin = std::max({(high - low) / 10, std::abs(high) * 1e-9, 1e-300});
    low -= margin;
    high += margin;
    const auto x = [&](Index j) {
        return left + width * (static_cast<double>(j) + 0.5) / static_cast<double>(count);
    };
    const auto y = [&](double value) { return top + height * (high - value) / (high - low); };
    const auto lower_y = [&](double exponent) {
        return top + height + gap + lower_height * exponent / least_exponent;
    };

    Svg svg(left + width + 32, lower_y(least_exponent) + 48);
    svg.label(left, 26, "eigenvalues", "start", 14, true);
    const int digits = 3 + static_cast<int>(std::log10(1 + std::abs(high) / (high - low)));
    for (int k = 0; k <= 4; ++k) {
        const double value = low + (high - low) * k / 4;
        svg.line(left, y(value), left + width, y(value), colour::faint);
        svg.label(left - 8, y(value) + 4, text(std::setprecision(digits), value), "end");
    }
    svg.label(left, lower_y(0) - 12, "true residuals; red where a pair has not converged");
    for (int exponent = 0; exponent >= least_exponent; exponent -= 4) {
        svg.line(left, lower_y(exponent), left + width, lower_y(exponent), colour::faint);
        svg.label(left - 8, lower_y(exponent) + 4, text("1e", exponent), "end");
    }
    for (Index j = 0; j < count; ++j) {
        const char* ink = converged[j] ? colour::blue : "#c62828";
        if (std::isfinite(values[j])) svg.rectangle(x(j) - 3, y(values[j]) - 3, 6, 6, ink);
        const double exponent = std::fmax(std::fmin(std::log10(residuals[j]), 0), least_exponent);
        svg.rectangle(x(j) - 3, lower_y(exponent) - 3, 6, 6, ink);
        if (j % round_step(count, 20) == 0)
            svg.label(x(j), lower_y(least_exponent) + 20, std::to_string(j), "middle");
    }
    svg.label(left + width / 2, lower_y(least_exponent) + 40, "pair", "middle");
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
    svg.label(left, 46, curves.quantity + "; " + curves.outcome);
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
