#include "bench/output.hpp"

#include <fmt/format.h>
#include <fmt/ranges.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>
#include <nlohmann/json.hpp>

namespace krylith::bench {
namespace {

nlohmann::ordered_json to_json(const Record& record) {
    auto object = nlohmann::ordered_json::object();
    for (const auto& [key, value] : record) {
        auto& member = object[key];
        std::visit(
            [&]<class V>(const V& v) {
                if constexpr (!std::is_same_v<V, std::monostate>) member = v;
            },
            value);
    }
    return object;
}

std::string to_text(const Value& value, bool all_digits) {
    return std::visit(
        [&]<class V>(const V& v) -> std::string {
            if constexpr (std::is_same_v<V, std::monostate>) {
                return all_digits ? "" : "-";
            } else if constexpr (std::is_same_v<V, double>) {
                return all_digits                                 ? fmt::format("{}", v)
                       : std::abs(v) >= 1000 && std::abs(v) < 1e9 ? fmt::format("{:.0f}", v)
                                                                  : fmt::format("{:.4g}", v);
            } else {
                return fmt::format("{}", v);
            }
        },
        value);
}

/// Quoted, and with a leading apostrophe where a spreadsheet would see a formula.
std::string csv_text(const std::string& text) {
    std::string quoted = text.find_first_of("=+-@\t\r") == 0 ? "\"'" : "\"";
    for (const char c : text) quoted.append(c == '"' ? 2 : 1, c);
    return quoted + '"';
}

}  // namespace

void print_json(const Record& record,
                const std::vector<std::pair<std::string, std::vector<Record>>>& tables,
                const std::vector<std::pair<std::string, std::vector<std::string>>>& lists) {
    auto object = to_json(record);
    for (const auto& [key, rows] : tables) {
        object[key] = nlohmann::ordered_json::array();
        for (const Record& row : rows) object[key].push_back(to_json(row));
    }
    for (const auto& [key, texts] : lists) object[key] = texts;
    std::cout << object.dump(2, ' ', false, nlohmann::json::error_handler_t::replace) << '\n';
}

void print_csv(const std::vector<Record>& rows) {
    for (const Record& row : rows) {
        std::vector<std::string> keys, cells;
        for (const auto& [key, value] : row) {
            const auto* text = std::get_if<std::string>(&value);
            keys.push_back(key);
            cells.push_back(text != nullptr ? csv_text(*text) : to_text(value, true));
        }
        if (&row == rows.data()) std::cout << fmt::format("{}\n", fmt::join(keys, ","));
        std::cout << fmt::format("{}\n", fmt::join(cells, ","));
    }
}

void print_text(const Record& record) {
    for (const auto& [key, value] : record)
        std::cout << fmt::format("{:<16} {}\n", key, to_text(value, false));
}

void print_table(const std::vector<Record>& rows) {
    if (rows.empty()) return;
    std::vector<std::string> lines(rows.size() + 1);
    for (std::size_t column = 0; column < rows[0].size(); ++column) {
        const auto& [heading, first] = rows[0][column];
        std::vector<std::string> cells{heading};
        for (const Record& row : rows) cells.push_back(to_text(row[column].second, false));
        std::size_t width = 0;
        for (const std::string& cell : cells) width = std::max(width, cell.size());
        for (std::size_t k = 0; k < cells.size(); ++k) {
            lines[k] += std::holds_alternative<std::string>(first)
                            ? fmt::format("  {:<{}}", cells[k], width)
                            : fmt::format("  {:>{}}", cells[k], width);
        }
    }
    for (const std::string& line : lines)
        std::cout << line.substr(0, line.find_last_not_of(' ') + 1) << '\n';
}

StatusLine::~StatusLine() {
    if (shown_) show("");
}

void StatusLine::show(const std::string& text) {
    if (isatty(STDERR_FILENO) == 0) return;
    std::cerr << "\r\x1b[K" << text.substr(0, 78) << std::flush;
    shown_ = true;
}

}  // namespace krylith::bench
