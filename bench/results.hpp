#pragma once

#include <functional>

#include <krylith/bench.hpp>

#include "bench/output.hpp"

namespace krylith::bench {

struct Timing {
    /// The median of the batches.
    double microseconds;
    /// The slowest batch less the fastest, over the median.
    double spread;
};

/// `microseconds_of_batch` runs 7 times after one run to warm up; if it is slow, 5 times in all.
Timing median_of_batches(const std::function<double()>& microseconds_of_batch);
/// The time of one call of queued work, by the device's own clock.
Timing time_calls(const Device& device, const std::function<void()>& call);
/// The wall time of work, from an idle device to an idle device.
double wall_seconds(const Device& device, const std::function<void()>& work);

enum class Role { ours, baseline, other };

struct Result {
    std::string matrix, task, method;
    Role role;
    /// Missing for a method that does not apply or gave a wrong result, as `note` then says.
    std::optional<Timing> timing{};
    std::optional<double> flops{}, setup_seconds{};
    /// What the format stores, and what a product must move: that and its vectors.
    std::optional<Index> bytes{}, traffic{};
    std::string note{};
    /// Of a whole solve.
    std::optional<Index> iterations{};
};

inline constexpr const char* wrong_result = "WRONG RESULT";

/// Collects a benchmark's rows, and prints them.
class Results {
public:
    Results(BenchOutput output, const Device& device);

    void announce(const std::string& activity) { status_->show(activity); }
    void add(Result result) { results_.push_back(std::move(result)); }
    const std::vector<Result>& all() const { return results_; }
    /// Returns whether every result was right.
    bool print(const std::string& title);

private:
    const Result* best_baseline(const Result& result) const;
    Record record_of(const Result& result, bool for_people) const;

    BenchOutput output_;
    std::string device_name_;
    /// In bytes a second.
    double read_bandwidth_;
    double cache_bytes_;
    std::vector<Result> results_;
    std::optional<StatusLine> status_{std::in_place};
};

}  // namespace krylith::bench
