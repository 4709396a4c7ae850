#pragma once

#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include <krylith/eigenpairs.hpp>

// The SVG and HTML that the program and the Python package show. Any text in them stays text.
namespace krylith::detail {

namespace colour {
inline constexpr const char *ink = "#222222", *faint = "#dddddd", *grey = "#8c8c8c",
                            *blue = "#1f62b5";
}

std::string escaped(std::string_view raw);
/// Keeps the end, where a path has its file's name. It cuts between UTF-8's characters.
std::string shortened(const std::string& text, std::size_t length);

/// A drawing on a white ground, in pixels from the top left.
class Svg {
public:
    Svg(double width, double height);

    void rectangle(double x, double y, double width, double height, const char* fill,
                   double opacity = 1);
    /// `points` is "x,y x,y ...".
    void polyline(const std::string& points, const char* stroke, double width = 1);
    void line(double x1, double y1, double x2, double y2, const char* stroke);
    /// `anchor` is start, middle or end.
    void label(double x, double y, const std::string& content, const char* anchor = "start",
               int size = 12, bool bold = false);
    std::string finished() const { return body_ + "</svg>\n"; }

private:
    std::string body_;
};

/// At any size: past 256 rows or columns, a cell's shade shows how many entries it holds.
std::string pattern_picture(const std::string& title, Index cols, const std::vector<Index>& offsets,
                            const std::vector<Index>& columns);

/// One solver's residuals, with a history for each column.
struct Curves {
    std::string title, outcome;
    std::vector<std::vector<double>> histories;
    std::string quantity = "estimate of |b - Ax| / |b|";
};
std::string history_picture(const Curves& curves);

/// Each eigenvalue over its number, with its residual. Those that have not `converged` stand out.
std::string spectrum_picture(const std::vector<double>& values,
                             const std::vector<double>& residuals,
                             const std::vector<bool>& converged);

/// What is left empty is left out.
struct Page {
    std::vector<std::pair<std::string, std::string>> facts{};
    /// From `pattern_picture`.
    std::string pattern{};
    /// From `spectrum_picture`.
    std::string spectrum{};
    std::vector<Curves> attempts{};
    std::vector<std::pair<std::string, double>> seconds{};
    /// The solver's `describe()`, which also has multigrid's levels and each part's bytes.
    std::string tree{};
};

/// One element, which needs no script, style sheet or other file.
std::string page_html(const Page& page);

/// The facts, the spectrum and the residuals.
Page page_of(const EigenReport& report);

}  // namespace krylith::detail
