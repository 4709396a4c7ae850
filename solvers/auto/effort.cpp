#include "solvers/auto/effort.hpp"

#include <cmath>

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

Work rates_of(const Device& device, const Sizes& sizes) {
    Work rates = device.is_cuda() ? gpu_rates : host_rates;
    if (!Backend::of(device).has_fast_doubles() &&
        sizes.scalar_bytes == (sizes.is_complex ? 16 : 8))
        rates.flops = rates.dense_flops = slow_double_flops;
    return rates;
}

/// An `iteration` of a preconditioner is one application.
UpkeepPrice price_of_kept(const Config& node, const Sizes& sizes, const Work& rates,
                          double iterations) {
    constexpr double inner_iterations = 10;
    const KindInfo& kind = kind_named(node.kind());
    if (kind.name == "none") return {0, 0, 0};
    if (kind.effort == nullptr && kind.find("inner") != nullptr)
        return price_of_kept(node.child("inner"), sizes, rates, inner_iterations);
    const Effort own = effort_of(node, sizes);
    const double product = seconds_at(rates, sizes.product());
    const auto seconds = [&](const Work& work, double usual) {
        return work == Work{} ? usual : seconds_at(own.stays_on_host ? host_rates : rates, work);
    };
    if (kind.is_method) {
        UpkeepPrice price = price_of_kept(node.child("pc"), sizes, rates, inner_iterations);
        price.iteration = iterations * (seconds(own.step, product) +
                                        std::max(own.products, 1.0) * (product + price.iteration));
        return price;
    }
    const double set_up = seconds_at(rates, own.set_up) + seconds_on_host(own.on_host);
    // A set-up reads each entry a few times from scattered places, and waits for its checks.
    const double usual = seconds_at(rates, {.lookups = 3 * sizes.entries, .launches = 150});
    const double refresh = seconds(own.refresh, set_up > 0 ? set_up : usual);
    return {std::max(set_up, refresh), refresh, seconds(own.step, 2 * product)};
}

}  // namespace

double seconds_on_host(const Work& work) { return seconds_at(host_rates, work); }
double seconds_on_gpu(const Work& work) { return seconds_at(gpu_rates, work); }

Price price_of(const Config& solver, const Sizes& sizes, const Device& device) {
    const Work rates = rates_of(device, sizes);
    const Effort method = effort_of(solver, sizes), pc = effort_of(solver.child("pc"), sizes);
    const Work step = method.step + (sizes.product() + pc.step) * method.products;
    // The columns of a panel share its launches, and the reading of matrices and factors.
    const double panels = std::ceil(sizes.columns / 16), own_share = device.is_cuda() ? 0.35 : 0.7;
    Work all = step * (own_share * sizes.columns + (1 - own_share) * panels);
    all.launches = step.launches * panels;
    return {
        seconds_at(rates, method.set_up + pc.set_up) + seconds_on_host(method.on_host + pc.on_host),
        seconds_at(rates, all)};
}

UpkeepPrice upkeep_price_of(const Config& solver, const Sizes& sizes, const Device& device) {
    return price_of_kept(solver, sizes, rates_of(device, sizes), 1);
}

}  // namespace krylith::detail
