#pragma once

#include <chrono>
#include <optional>

#include <krylith/output_file.hpp>

#include "tiled/crew.hpp"

namespace krylith::detail {

enum class Activity { upload, compute, download };
inline constexpr std::size_t activities = 3;

/// A step as the timeline shows it: what it does to which tile.
struct Label {
    std::size_t lane;
    Activity activity;
    const char* name;
    Index i, j;
};

/// Chrome's trace format, with a process for each lane and in it a thread for each activity.
class Timeline {
public:
    using Clock = std::chrono::steady_clock;

    /// Does nothing if the crew has no file for it.
    explicit Timeline(const Crew& crew);
    /// A step that has just ended.
    void add(const Label& label, Clock::time_point start);
    void commit();

private:
    std::optional<OutputFile> file_;
    Clock::time_point origin_ = Clock::now();
    std::string events_;
};

}  // namespace krylith::detail
