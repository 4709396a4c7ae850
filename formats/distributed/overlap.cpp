#include "formats/distributed/overlap.hpp"

#include <algorithm>

#include <krylith/kernels/passes.hpp>

#include "formats/distributed/halo.hpp"

namespace krylith::detail {
namespace {

struct PackItems {
    const std::uint32_t* own;
    const Index* rows;
    Index words;
    std::uint32_t* packed;

    KRYLITH_FUNCTION void operator()(Index k) const {
        for (Index w = 0; w < words; ++w) packed[k * words + w] = own[rows[k] * words + w];
    }
};

/// In a bad numbering the list is long and repeats itself, and marks are much quicker than sorting.
void sort_distinct(std::vector<Index>& rows, Index order) {
    if (64 * std::ssize(rows) < order) {
        std::ranges::sort(rows);
        rows.erase(std::unique(rows.begin(), rows.end()), rows.end());
        return;
    }
    std::vector<bool> is_listed(order);
    for (const Index row : rows) is_listed[row] = true;
    rows.clear();
    for (Index row = 0; row < order; ++row) {
        if (is_listed[row]) rows.push_back(row);
    }
}

std::vector<Index> unknowns_of(const std::vector<Index>& nodes, int node_size) {
    std::vector<Index> rows(nodes.size() * node_size);
    for (Index k = 0; k < std::ssize(rows); ++k)
        rows[k] = nodes[k / node_size] * node_size + k % node_size;
    return rows;
}

}  // namespace

Overlap::Overlap(const Space& space, std::vector<Index> wanted, int node_size)
    : space_(space), node_size_(node_size) {
    const Index first = space.first_row();
    std::erase_if(wanted, [&](Index row) { return row >= first && row < first + space.rows(); });
    for (Index& row : wanted) row /= node_size;
    sort_distinct(wanted, space.global_rows() / node_size);
    wanted = unknowns_of(wanted, node_size);
    first_own_ = std::ranges::lower_bound(wanted, first) - wanted.begin();
    kernels::Array<Index> on_device(space.device(), wanted);
    shared_ = std::make_shared<Shared>(Shared{std::move(wanted), std::move(on_device)});
}

std::size_t Overlap::bytes() const {
    return shared_->on_device.bytes() + (shared_->halo ? shared_->halo->bytes() : 0);
}

Overlap Overlap::with(std::vector<Index> more) const {
    more.insert(more.end(), ghosts().begin(), ghosts().end());
    return Overlap(space_, std::move(more), node_size_);
}

Overlap Overlap::of_nodes() const {
    if (node_size_ == 1) return *this;
    std::vector<Index> nodes = ghosts();
    for (Index& row : nodes) row /= node_size_;
    return Overlap(
        space_with_starts(space_, [&](int rank) { return start_of(space_, rank) / node_size_; }),
        std::move(nodes));
}

Overlap Overlap::of_unknowns(int node_size) const {
    if (node_size == 1) return *this;
    return Overlap(
        space_with_starts(space_, [&](int rank) { return start_of(space_, rank) * node_size; }),
        unknowns_of(ghosts(), node_size), node_size);
}

Halo& Overlap::halo() const {
    if (!shared_->halo) shared_->halo = std::make_shared<Halo>(space_, ghosts());
    return *shared_->halo;
}

void Overlap::share(void* items, std::size_t item_bytes) const {
    if (!is_distributed()) return;
    Halo& plan = halo();
    // Pinning memory is slow, so the first call takes room for any item.
    plan.reserve(std::max<std::size_t>(item_bytes, 16));
    const std::size_t below = first_own_ * item_bytes;
    char* own = static_cast<char*>(items) + below;
    kernels::for_each(device(), plan.given().size(),
                      PackItems{reinterpret_cast<const std::uint32_t*>(own), plan.given_rows(),
                                static_cast<Index>(item_bytes / 4),
                                reinterpret_cast<std::uint32_t*>(plan.given().data())});
    plan.exchange(item_bytes, false, [] {});
    copy_within(device(), items, plan.received().data(), below);
    copy_within(device(), own + space_.rows() * item_bytes, plan.received().data() + below,
                ghosts().size() * item_bytes - below);
}

}  // namespace krylith::detail
