#pragma once

#include <string>

namespace krylith::cli {

namespace colour {
inline constexpr const char *ink = "#222222", *faint = "#dddddd", *grey = "#8c8c8c",
                            *blue = "#1f62b5";
}

/// A drawing on a white ground, in pixels from the top left.
class Svg {
public:
    Svg(double width, double height);

    void rectangle(double x, double y, double width, double height, const char* fill,
                   double opacity = 1);
    /// `points` is "x,y x,y ...".
    void polyline(const std::string& points, const char* stroke, double width = 1);
    void line(double x1, double y1, double x2, double y2, const char* stroke);
    /// `anchor` is start, middle or end. Any text stays text.
    void text(double x, double y, const std::string& content, const char* anchor = "start",
              int size = 12, bool bold = false);
    void save(const std::string& path) const;

private:
    std::string body_;
};

}  // namespace krylith::cli
