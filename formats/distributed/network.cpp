#include "formats/distributed/network.hpp"

#include <algorithm>
#include <numeric>

namespace krylith::detail {

std::vector<std::vector<Index>> Network::swap_lists(std::vector<std::vector<Index>> lists) {
    std::vector<Index> counts(lists.size());
    std::ranges::transform(lists, counts.begin(), std::ranges::ssize);
    counts = all_to_all(counts);
    std::vector<std::vector<Index>> received(lists.size());
    std::vector<Message> sends, receives;
    for (int rank = 0; rank < std::ssize(lists); ++rank) {
        received[rank].resize(counts[rank]);
        sends.push_back({rank, lists[rank].data(), lists[rank].size() * sizeof(Index)});
        receives.push_back({rank, received[rank].data(), counts[rank] * sizeof(Index)});
    }
    start_exchange(sends, receives);
    finish_exchange();
    return received;
}

Index sum_over(const Space& space, Index own) {
    return space.distribution() ? Network::of(space).sum(own) : own;
}

Index largest_over(const Space& space, Index own) {
    return space.distribution() ? std::ranges::max(Network::of(space).from_each(own)) : own;
}

Space space_beside(const Space& model, Index own_rows) {
    std::vector<Index> starts =
        model.distribution() ? Network::of(model).from_each(own_rows) : std::vector{own_rows};
    starts.push_back(0);
    std::exclusive_scan(starts.begin(), starts.end(), starts.begin(), Index{0});
    return space_with_starts(model, [&](int rank) { return starts[rank]; });
}

Space space_with_starts(const Space& model, const std::function<Index(int rank)>& moved) {
    if (!model.distribution()) return {model.device(), moved(1)};
    auto distribution = std::make_shared<Distribution>(*model.distribution());
    for (int rank = 0; rank <= rank_count(model); ++rank) distribution->starts[rank] = moved(rank);
    return {model.device(),
            distribution->starts[distribution->own + 1] - distribution->starts[distribution->own],
            distribution};
}

Index start_of(const Space& space, int rank) {
    return space.distribution() ? space.distribution()->starts[rank] : rank * space.rows();
}

int rank_count(const Space& space) {
    return space.distribution() ? static_cast<int>(space.distribution()->starts.size()) - 1 : 1;
}

int owner_of(const Space& space, Index row) {
    if (!space.distribution()) return 0;
    const std::vector<Index>& starts = space.distribution()->starts;
    return static_cast<int>(std::ranges::upper_bound(starts, row) - starts.begin()) - 1;
}

int busy_ranks(const Space& space) {
    int count = 0;
    for (int rank = 0; rank < rank_count(space); ++rank)
        count += int{start_of(space, rank + 1) > start_of(space, rank)};
    return count;
}

}  // namespace krylith::detail
