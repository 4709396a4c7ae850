#include "cli/plot/svg.hpp"

#include <fmt/format.h>

#include <nlohmann/json.hpp>

#include <krylith/output_file.hpp>

namespace krylith::cli {
namespace {

std::string escaped(const std::string& raw) {
    // A file's name may be any bytes, and XML must be valid UTF-8.
    using nlohmann::json;
    const std::string valid =
        json::parse(json(raw).dump(-1, ' ', false, json::error_handler_t::replace));
    std::string text;
    for (const char c : valid) {
        if (c == '<' || c == '>' || c == '&') {
            text += fmt::format("&#{};", int{c});
        } else {
            text += static_cast<unsigned char>(c) < ' ' ? ' ' : c;
        }
    }
    return text;
}

}  // namespace

Svg::Svg(double width, double height)
    : body_(fmt::format(
          "<svg xmlns='http://www.w3.org/2000/svg' width='{0}' height='{1}' viewBox='0 0 {0} {1}' "
          "font-family='Helvetica, Arial, sans-serif' fill='{2}'>\n",
          width, height, colour::ink)) {
    rectangle(0, 0, width, height, "white");
}

void Svg::rectangle(double x, double y, double width, double height, const char* fill,
                    double opacity) {
    body_ += fmt::format(
        "<rect x='{:.6g}' y='{:.6g}' width='{:.6g}' height='{:.6g}' fill='{}'{} "
        "shape-rendering='crispEdges'/>\n",
        x, y, width, height, fill, opacity < 1 ? fmt::format(" opacity='{:.2f}'", opacity) : "");
}

void Svg::polyline(const std::string& points, const char* stroke, double width) {
    body_ += fmt::format("<polyline points='{}' fill='none' stroke='{}' stroke-width='{}'/>\n",
                         points, stroke, width);
}

void Svg::line(double x1, double y1, double x2, double y2, const char* stroke) {
    polyline(fmt::format("{:.1f},{:.1f} {:.1f},{:.1f}", x1, y1, x2, y2), stroke);
}

void Svg::text(double x, double y, const std::string& content, const char* anchor, int size,
               bool bold) {
    body_ +=
        fmt::format("<text x='{:.1f}' y='{:.1f}' text-anchor='{}' font-size='{}'{}>{}</text>\n", x,
                    y, anchor, size, bold ? " font-weight='bold'" : "", escaped(content));
}

void Svg::save(const std::string& path) const {
    detail::OutputFile file(path);
    file.write(body_);
    file.write("</svg>\n");
    file.commit();
}

}  // namespace krylith::cli
