#include "tiled/timeline.hpp"

#include <iomanip>

namespace krylith::detail {

Timeline::Timeline(const Crew& crew) {
    if (crew.timeline.empty()) return;
    file_.emplace(crew.timeline);
    const auto name = [&](const char* kind, std::size_t lane, std::size_t activity,
                          const std::string& title) {
        events_ +=
            text(events_.empty() ? "" : ",\n", R"({"ph":"M","name":")", kind, R"(_name","pid":)",
                 lane, R"(,"tid":)", activity, R"(,"args":{"name":)", std::quoted(title), "}}");
    };
    constexpr const char* titles[activities] = {"upload", "compute", "download"};
    for (std::size_t lane = 0; lane < crew.lanes.size(); ++lane) {
        name("process", lane, 0, crew.lanes[lane].device.name());
        for (std::size_t activity = 0; activity < activities; ++activity)
            name("thread", lane, activity, titles[activity]);
    }
}

void Timeline::add(const Label& label, Clock::time_point start) {
    if (!file_) return;
    const auto microseconds = [&](Clock::time_point time) {
        return std::chrono::duration_cast<std::chrono::microseconds>(time - origin_).count();
    };
    events_ +=
        text(",\n", R"({"ph":"X","name":")", label.name, R"(","pid":)", label.lane, R"(,"tid":)",
             static_cast<int>(label.activity), R"(,"ts":)", microseconds(start), R"(,"dur":)",
             microseconds(Clock::now()) - microseconds(start), R"(,"args":{"i":)", label.i,
             R"(,"j":)", label.j, "}}");
}

void Timeline::commit() {
    if (!file_) return;
    file_->write("{\"traceEvents\":[\n" + events_ + "\n]}\n");
    file_->commit();
}

}  // namespace krylith::detail
