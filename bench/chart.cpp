#include "bench/chart.hpp"

#include <fmt/format.h>

#include <algorithm>
#include <nlohmann/json.hpp>

#include <krylith/output_file.hpp>
#include <krylith/pictures.hpp>

namespace krylith::bench {

using detail::shortened;
using detail::Svg;
namespace colour = detail::colour;

void save_picture(const std::string& path, const std::string& markup) {
    // A file's name may be any bytes, and XML must be valid UTF-8.
    using nlohmann::json;
    detail::OutputFile file(path);
    file.write(json::parse(json(markup).dump(-1, ' ', false, json::error_handler_t::replace))
                   .get<std::string>());
    file.commit();
}

void plot_bars(const std::string& path, const std::string& title,
               const std::vector<BarPair>& pairs) {
    constexpr double left = 230, top = 72, width = 400, bar = 13, pitch = 36;
    double fastest = 1;
    for (const BarPair& pair : pairs) fastest = std::max(fastest, pair.baseline / pair.ours);
    const double unit = width / fastest;

    Svg svg(left + width + 190, top + pitch * static_cast<double>(pairs.size()) + 8);
    svg.label(16, 26, shortened(title, 90), "start", 14, true);
    svg.rectangle(16, 40, 12, 12, colour::blue);
    svg.label(34, 50, "Krylith");
    svg.rectangle(96, 40, 12, 12, colour::grey);
    svg.label(114, 50, "the best baseline. Bars show speed relative to it: longer is faster.");
    double y = top;
    for (const BarPair& pair : pairs) {
        const double speedup = pair.baseline / pair.ours;
        svg.label(left - 10, y + bar + 4, shortened(pair.label, 34), "end");
        svg.rectangle(left, y, unit * speedup, bar, colour::blue);
        svg.label(left + unit * speedup + 6, y + 11,
                  fmt::format("{:.2f}x, {:.1f} us", speedup, pair.ours), "start", 12, true);
        svg.rectangle(left, y + bar + 1, unit, bar, colour::grey);
        svg.label(left + unit + 6, y + bar + 12,
                  fmt::format("{}, {:.1f} us", pair.baseline_name, pair.baseline), "start", 11);
        y += pitch;
    }
    save_picture(path, svg.finished());
}

}  // namespace krylith::bench
