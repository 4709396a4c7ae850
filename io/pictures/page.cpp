#include <algorithm>
#include <iomanip>

#include <krylith/error.hpp>
#include <krylith/pictures.hpp>

namespace krylith::detail {
namespace {

struct Bar {
    std::string name;
    double length;
    std::string figure;
};

std::string section(const char* heading, const std::string& body) {
    return body.empty() ? "" : text("<h3 style='margin:1.4em 0 .4em'>", heading, "</h3>\n", body);
}

std::string table_row(const std::string& name, const std::string& html) {
    constexpr const char* cell =
        "<td style='text-align:left;vertical-align:top;padding:2px 16px 2px 0;";
    return text("<tr>", cell, "color:#555'>", escaped(name), "</td>", cell,
                "overflow-wrap:anywhere'>", html, "</td></tr>\n");
}

std::string table(const std::string& rows) {
    return rows.empty() ? "" : "<table>\n" + rows + "</table>\n";
}

std::string bar_chart(const std::vector<Bar>& bars) {
    double longest = 0;
    for (const Bar& bar : bars) longest = std::max(longest, bar.length);
    std::string rows;
    for (const Bar& bar : bars) {
        const int width = longest > 0 ? static_cast<int>(300 * bar.length / longest) : 0;
        rows += table_row(bar.name,
                          text("<span style='display:inline-block;height:.8em;width:", width + 1,
                               "px;background:", colour::blue, "'></span> ", escaped(bar.figure)));
    }
    return table(rows);
}

/// The lines of a table "level rows entries" in a description.
std::vector<Bar> levels_in(const std::string& tree) {
    std::vector<Bar> bars;
    std::istringstream lines(tree);
    for (std::string line; std::getline(lines, line);) {
        std::istringstream fields(line);
        fields.imbue(std::locale::classic());
        char mark = 0;
        Index level = 0, rows = 0, entries = 0;
        if (fields >> mark >> level >> rows >> entries && mark == '|')
            bars.push_back({text("level ", level), static_cast<double>(entries),
                            text(entries, " entries in ", rows, " rows")});
    }
    return bars;
}

/// The lines "name: kind, rows x cols, N bytes" in a description; the largest ten.
std::vector<Bar> memory_in(const std::string& tree) {
    std::vector<Bar> bars;
    std::istringstream lines(tree);
    for (std::string line; std::getline(lines, line);) {
        const std::size_t start = line.find_first_not_of(' ');
        if (!line.ends_with(" bytes") || line[start] == '|') continue;
        const double bytes = std::strtod(&line[line.rfind(',') + 1], nullptr);
        const bool is_small = bytes < 1e6;
        if (bytes > 0)
            bars.push_back({line.substr(start, line.find(',') - start), bytes,
                            text(std::fixed, std::setprecision(1), bytes / (is_small ? 1e3 : 1e6),
                                 is_small ? " kB" : " MB")});
    }
    std::ranges::stable_sort(bars, std::greater(), &Bar::length);
    bars.resize(std::min<std::size_t>(bars.size(), 10));
    return bars;
}

}  // namespace

Page page_of(const EigenReport& report) {
    Page page{.facts = {{"outcome", to_string(report)},
                        {"built", report.config},
                        {"reason", report.reason}}};
    for (const std::string& warning : report.warnings) page.facts.emplace_back("note", warning);
    std::vector<double> residuals;
    std::vector<bool> converged;
    Curves curves{"each pair's residual", to_string(report.status), {}, "|Ax - λMx| / |λMx|"};
    for (std::size_t j = 0; j < report.pairs.size(); ++j) {
        residuals.push_back(report.pairs[j].residual);
        converged.push_back(report.pairs[j].status == Status::converged);
        std::vector<double>& own = curves.histories.emplace_back();
        for (const auto& pairs : report.pair_history) own.push_back(pairs.at(j).residual);
    }
    page.spectrum = spectrum_picture(report.values, residuals, converged);
    page.attempts.push_back(std::move(curves));
    return page;
}

std::string page_html(const Page& page) {
    std::string facts, curves;
    for (const auto& [name, value] : page.facts) facts += table_row(name, escaped(value));
    for (const Curves& attempt : page.attempts) {
        const bool is_drawn =
            std::ranges::any_of(attempt.histories, [](const auto& own) { return !own.empty(); });
        curves += is_drawn ? history_picture(attempt)
                           : text("<p><b>", escaped(attempt.title),
                                  "</b>: ", escaped(attempt.outcome), "</p>\n");
    }
    std::vector<Bar> times;
    for (const auto& [name, seconds] : page.seconds)
        times.push_back({name, seconds, text(std::setprecision(3), seconds, " s")});
    return text(
        "<div style='font:14px "
        "Helvetica,Arial,sans-serif;background:white;padding:8px;max-width:900px;color:",
        colour::ink, "'>\n", table(facts), section("Pattern", page.pattern),
        section("Spectrum", page.spectrum), section("Residuals", curves),
        section("Solver", page.tree.empty()
                              ? ""
                              : "<pre style='overflow-x:auto;color:inherit;background:none'>" +
                                    escaped(page.tree) + "</pre>\n"),
        section("Multigrid's levels", bar_chart(levels_in(page.tree))),
        section("Time", bar_chart(times)), section("Memory", bar_chart(memory_in(page.tree))),
        "</div>\n");
}

}  // namespace krylith::detail
