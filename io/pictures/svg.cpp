#include <krylith/error.hpp>
#include <krylith/pictures.hpp>

namespace krylith::detail {

std::string escaped(std::string_view raw) {
    std::string safe;
    for (const char c : raw) {
        if (c == '<' || c == '>' || c == '&') {
            safe += text("&#", int{c}, ";");
        } else {
            safe += static_cast<unsigned char>(c) < ' ' && c != '\n' ? ' ' : c;
        }
    }
    return safe;
}

std::string shortened(const std::string& text, std::size_t length) {
    if (text.size() <= length) return text;
    std::size_t start = text.size() - length + 3;
    while (start < text.size() && (text[start] & 0xC0) == 0x80) ++start;
    return "..." + text.substr(start);
}

Svg::Svg(double width, double height)
    : body_(text("<svg xmlns='http://www.w3.org/2000/svg' width='", width, "' height='", height,
                 "' viewBox='0 0 ", width, " ", height,
                 "' font-family='Helvetica, Arial, sans-serif' fill='", colour::ink, "'>\n")) {
    rectangle(0, 0, width, height, "white");
}

void Svg::rectangle(double x, double y, double width, double height, const char* fill,
                    double opacity) {
    body_ +=
        text("<rect x='", x, "' y='", y, "' width='", width, "' height='", height, "' fill='", fill,
             opacity < 1 ? text("' opacity='", static_cast<int>(100 * opacity) / 100.0) : "",
             "' shape-rendering='crispEdges'/>\n");
}

void Svg::polyline(const std::string& points, const char* stroke, double width) {
    body_ += text("<polyline points='", points, "' fill='none' stroke='", stroke,
                  "' stroke-width='", width, "'/>\n");
}

void Svg::line(double x1, double y1, double x2, double y2, const char* stroke) {
    polyline(text(x1, ",", y1, " ", x2, ",", y2), stroke);
}

void Svg::label(double x, double y, const std::string& content, const char* anchor, int size,
                bool bold) {
    body_ += text("<text x='", x, "' y='", y, "' text-anchor='", anchor, "' font-size='", size,
                  bold ? "' font-weight='bold'>" : "'>", escaped(content), "</text>\n");
}

}  // namespace krylith::detail
