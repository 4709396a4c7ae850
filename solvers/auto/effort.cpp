#include "solvers/auto/effort.hpp"

#include <krylith/kind.hpp>

#include "device/backend.hpp"

namespace krylith::detail {
namespace {

/// What a device does in a second, in each unit of `Work`. Only the ratios decide a choice, and
/// they differ far less between cards than the rates do.
constexpr Work host_rates{
    .bytes = 20e9, .lookups = 100e6, .flops = 9e9, .dense_flops = 33e9, .launches = 10e6};
constexpr Work gpu_rates{
    .bytes = 4e12, .lookups = 30e9, .flops = 2e12, .dense_flops = 22e12, .launches = 280e3};
/// Cards for graphics have few units for doubles.
constexpr double slow_double_flops = 0.5e12;

double seconds_at(const Work& rates, const Work& work) {
    return work.bytes / rates.bytes + work.lookups / rates.lookups + work.flops / rates.flops +
           work.dense_flops / rates.dense_flops + work.launches / rates.launches;
}

Effort effort_of(const Config& node, const Sizes& sizes) {
    if (node.kind() == "interleave" || node.kind() == "pad" || node.kind() == "damped")
        return effort_of(node.child("inner"), sizes);
    const auto stated = kind_named(node.kind()).effort;
    return stated != nullptr ? stated(sizes, node) : Effort{};
}

}  // namespace

double seconds_on_host(const Work& work) { return seconds_at(host_rates, work); }
double seconds_on_gpu(const Work& work) { return seconds_at(gpu_rates, work); }

Price price_of(const Config& solver, const Sizes& sizes, const Device& device) {
    Work rates = device.is_cuda() ? gpu_rates : host_rates;
    if (!Backend::of(device).has_fast_doubles() &&
        sizes.scalar_bytes == (sizes.is_complex ? 16 : 8))
        rates.flops = rates.dense_flops = slow_double_flops;
    const Effort method = effort_of(solver, sizes), pc = effort_of(solver.child("pc"), sizes);
    return {
        seconds_at(rates, method.set_up + pc.set_up) + seconds_on_host(method.on_host + pc.on_host),
        seconds_at(rates, method.step + (sizes.product() + pc.step) * method.products)};
}

}  // namespace krylith::detail
