#include "cli/plots.hpp"

#include <fmt/format.h>

namespace krylith::cli {

detail::Curves curves_of(const std::string& title, const Report& report) {
    detail::Curves curves{title,
                          fmt::format("{} after {} iterations, at a true {:.2e}",
                                      to_string(report.status), report.iterations, report.residual),
                          {}};
    for (const ColumnReport& column : report.columns) curves.histories.push_back(column.history);
    return curves;
}

void save_page(const std::string& path, const std::string& title, const detail::Page& page) {
    save_picture(
        path, fmt::format(
                  "<!DOCTYPE html>\n<html lang='en'>\n<meta charset='utf-8'>\n<title>{0}</title>\n"
                  "<h2 style='font-family:Helvetica,Arial,sans-serif;margin:16px "
                  "8px'>{0}</h2>\n{1}</html>\n",
                  detail::escaped(title), page_html(page)));
}

}  // namespace krylith::cli
