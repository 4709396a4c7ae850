#include "bench/results.hpp"

#include <fmt/format.h>
#include <unistd.h>

#include <algorithm>
#include <iostream>

#include <krylith/algebra.hpp>

#include "bench/chart.hpp"
#include "bench/vendor.hpp"

namespace krylith::bench {
namespace {

constexpr double batch_microseconds = 5000;

double device_microseconds(const Device& device, const std::function<void()>& work) {
    if constexpr (with_cuda) {
        if (device.is_cuda()) return microseconds_by_events(device, work);
    }
    return 1e6 * wall_seconds(device, work);
}

double measure_read_bandwidth(const Device& device) {
    const Index count = Index{1} << (device.is_cuda() ? 26 : 24);
    MultiVector<double> vectors(device, count, 2), sum(device, 1);
    fill(vectors, 0.3);
    double least =
        time_calls(device, [&] { dot(vectors.column(0), vectors.column(1), sum); }).microseconds;
    if constexpr (with_cuda) {
        if (device.is_cuda())
            least =
                std::min(least, time_calls(device, [&] { cublas_dot(vectors, sum); }).microseconds);
    }
    return 2 * static_cast<double>(count) * sizeof(double) / (least * 1e-6);
}

double cache_bytes(const Device& device) {
    if constexpr (with_cuda) {
        if (device.is_cuda()) return gpu_cache_bytes(device);
    }
    return static_cast<double>(sysconf(_SC_LEVEL3_CACHE_SIZE));
}

template <class Number>
Value figure(const std::optional<Number>& number) {
    return number ? Value(*number) : Value();
}

std::optional<double> scaled(const std::optional<double>& number, double factor) {
    return number ? std::optional(*number * factor) : std::nullopt;
}

}  // namespace

Timing median_of_batches(const std::function<double()>& microseconds_of_batch) {
    std::vector<double> times{microseconds_of_batch()};
    const bool slow = times[0] > 3e5;
    if (!slow) times.clear();
    while (times.size() < (slow ? 5 : 7)) times.push_back(microseconds_of_batch());
    std::sort(times.begin(), times.end());
    const double median = times[times.size() / 2];
    return {median, (times.back() - times.front()) / median};
}

Timing time_calls(const Device& device, const std::function<void()>& call) {
    call();
    const int calls = static_cast<int>(
        std::clamp(batch_microseconds / device_microseconds(device, call), 1.0, 1000.0));
    return median_of_batches([&] {
        return device_microseconds(device,
                                   [&] {
                                       for (int k = 0; k < calls; ++k) call();
                                   }) /
               calls;
    });
}

double wall_seconds(const Device& device, const std::function<void()>& work) {
    device.synchronize();
    const Stopwatch watch;
    work();
    device.synchronize();
    return watch.seconds();
}

Results::Results(BenchOutput output, const Device& device)
    : output_(std::move(output)),
      device_name_(device.name()),
      read_bandwidth_(measure_read_bandwidth(device)),
      cache_bytes_(cache_bytes(device)) {}

const Result* Results::best_baseline(const Result& result) const {
    const Result* best = nullptr;
    for (const Result& other : results_) {
        if (other.matrix != result.matrix || other.task != result.task ||
            other.role != Role::baseline || !other.timing)
            continue;
        if (best == nullptr || other.timing->microseconds < best->timing->microseconds)
            best = &other;
    }
    return best;
}

Record Results::record_of(const Result& result, bool for_people) const {
    std::optional<double> time, spread, speedup, gflops, share;
    std::optional<Index> payoff;
    std::string note = result.note;
    if (result.timing) {
        time = result.timing->microseconds;
        spread = result.timing->spread;
        gflops = scaled(result.flops, 1e-3 / *time);
        if (result.traffic) {
            const auto traffic = static_cast<double>(*result.traffic);
            share = traffic / (*time * 1e-6) / read_bandwidth_;
            if (traffic < cache_bytes_ && note.empty()) note = "fits in the cache";
        }
        if (const Result* baseline = best_baseline(result)) {
            speedup = baseline->timing->microseconds / *time;
            if (result.setup_seconds && *speedup > 1 && !result.iterations) {
                payoff = static_cast<Index>(std::ceil(*result.setup_seconds * 1e6 /
                                                      (baseline->timing->microseconds - *time)));
            }
        }
    }
    constexpr const char* roles[] = {"ours", "baseline", "other"};
    const char* role = roles[static_cast<int>(result.role)];
    if (!for_people) {
        return {{"matrix", result.matrix},
                {"task", result.task},
                {"method", result.method},
                {"role", role},
                {"microseconds", figure(time)},
                {"spread", figure(spread)},
                {"speedup", figure(speedup)},
                {"gflops", figure(gflops)},
                {"bandwidth_share", figure(share)},
                {"bytes", figure(result.bytes)},
                {"setup_seconds", figure(result.setup_seconds)},
                {"products_to_pay_off", figure(payoff)},
                {"iterations", figure(result.iterations)},
                {"note", note}};
    }
    const auto rounded = [](const std::optional<double>& number, double factor) {
        return number ? Value(std::round(*number * factor * 10) / 10) : Value();
    };
    const std::optional<double> bytes = result.bytes;
    return {{"method", result.method},
            {"role", role},
            {"us", figure(time)},
            {"spread %", rounded(spread, 100)},
            {"speedup", speedup ? Value(std::round(*speedup * 100) / 100) : Value()},
            {"GFLOP/s", rounded(gflops, 1)},
            {"bandwidth %", rounded(share, 100)},
            {"MB", figure(scaled(bytes, 1e-6))},
            {"set-up ms", figure(scaled(result.setup_seconds, 1e3))},
            {"pays after", figure(payoff)},
            {"", note}};
}

bool Results::print(const std::string& title) {
    status_.reset();
    const bool for_people = !output_.json && !output_.csv;
    if (for_people)
        std::cout << fmt::format("{} on {}, which reads {:.0f} GB/s\n", title, device_name_,
                                 read_bandwidth_ * 1e-9);
    std::vector<Record> records;
    std::vector<BarPair> bars;
    for (auto result = results_.begin(); result != results_.end(); ++result) {
        records.push_back(record_of(*result, for_people));
        const Result* baseline = best_baseline(*result);
        if (result->role == Role::ours && result->timing && baseline != nullptr) {
            bars.push_back({result->matrix + " " + result->task, baseline->method,
                            result->timing->microseconds, baseline->timing->microseconds});
        }
        const auto next = result + 1;
        if (for_people && (next == results_.end() || next->matrix != result->matrix ||
                           next->task != result->task)) {
            std::cout << '\n' << result->matrix << ", " << result->task << '\n';
            print_table(std::exchange(records, {}));
        }
    }
    if (output_.json)
        print_json({{"device", device_name_}, {"read_bytes_per_second", read_bandwidth_}},
                   {{"rows", records}});
    if (output_.csv) print_csv(records);
    if (!output_.plot.empty()) plot_bars(output_.plot, title + " on " + device_name_, bars);
    const bool wrong = std::any_of(results_.begin(), results_.end(), [](const Result& result) {
        return result.note == wrong_result;
    });
    if (wrong) std::cerr << "krylith: a method gave a wrong result, and has no time\n";
    return !wrong;
}

}  // namespace krylith::bench
