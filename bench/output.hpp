#pragma once

#include <chrono>
#include <cstdint>
#include <string>
#include <utility>
#include <variant>
#include <vector>

namespace krylith::bench {

/// Named results, in the order in which they are printed. A monostate is a figure that is missing.
using Value = std::variant<std::monostate, bool, std::int64_t, double, std::string>;
using Record = std::vector<std::pair<std::string, Value>>;

/// One object, which also holds each of the tables and of the lists under its key.
void print_json(const Record& record,
                const std::vector<std::pair<std::string, std::vector<Record>>>& tables = {},
                const std::vector<std::pair<std::string, std::vector<std::string>>>& lists = {});
void print_csv(const std::vector<Record>& rows);
void print_text(const Record& record);
/// The first record gives the headings.
void print_table(const std::vector<Record>& rows);

/// One line on standard error that is rewritten in place. Silent unless that is a terminal.
class StatusLine {
public:
    StatusLine() = default;
    StatusLine(const StatusLine&) = delete;
    StatusLine& operator=(const StatusLine&) = delete;
    ~StatusLine();
    void show(const std::string& text);

private:
    bool shown_ = false;
};

class Stopwatch {
public:
    double seconds() const {
        return std::chrono::duration<double>(std::chrono::steady_clock::now() - start_).count();
    }

private:
    std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

}  // namespace krylith::bench
