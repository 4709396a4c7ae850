#include "formats/distributed/halo.hpp"

#include "device/exportable.hpp"

namespace krylith::detail {
namespace {

std::vector<Halo::Run> runs_of(const std::vector<std::vector<Index>>& lists) {
    std::vector<Halo::Run> runs;
    Index first = 0;
    for (int rank = 0; rank < std::ssize(lists); first += std::ssize(lists[rank++])) {
        if (!lists[rank].empty()) runs.push_back({rank, first, std::ssize(lists[rank])});
    }
    return runs;
}

/// Without `starts`, each element is one item.
void list_runs(const Halo::Side& side, const void* data, std::size_t item_bytes,
               std::span<const Index> starts, std::vector<Message>& messages) {
    const auto place = [&](Index k) { return (starts.empty() ? k : starts[k]) * item_bytes; };
    messages.clear();
    for (const auto& [rank, first, count] : side.runs) {
        messages.push_back({rank, static_cast<char*>(const_cast<void*>(data)) + place(first),
                            place(first + count) - place(first)});
    }
}

}  // namespace

Halo::Halo(const Space& domain, const std::vector<Index>& wanted)
    : domain_(domain),
      given_(domain.device()),
      received_(domain.device()),
      given_rows_(domain.device()) {
    if (!domain.distribution()) return;
    std::vector<std::vector<Index>> lists(rank_count(domain));
    for (const Index row : wanted) {
        const int owner = owner_of(domain, row);
        lists[owner].push_back(row - start_of(domain, owner));
    }
    received_.runs = runs_of(lists);
    lists = Network::of(domain).swap_lists(std::move(lists));
    given_.runs = runs_of(lists);
    std::vector<Index> rows;
    for (const std::vector<Index>& list : lists) rows.insert(rows.end(), list.begin(), list.end());
    given_rows_ = kernels::Array<Index>(domain.device(), rows);
    packed_ = Backend::of(domain.device()).make_marker();
}

std::size_t Halo::bytes() const {
    return given_rows_.bytes() + given_.on_device_.bytes() + received_.on_device_.bytes();
}

void Halo::reserve(std::size_t row_bytes) {
    if (row_bytes <= reserved_row_bytes_) return;
    const Device& device = domain_.device();
    const bool is_direct = Network::of(domain_).reaches_device();
    // A copy from the old pinned memory may still be queued.
    device.synchronize();
    for (Side* side : {&given_, &received_}) {
        const Index bytes = side->size() * static_cast<Index>(row_bytes);
        if (bytes == 0) continue;
        if constexpr (built_with_cuda) {
            if (is_direct && device.is_cuda()) {
                side->on_device_ = kernels::Array<char>(allocate_exportable(device, bytes));
                continue;
            }
        }
        side->on_device_ = kernels::Array<char>(device, bytes);
        if (!is_direct) side->pinned_ = kernels::allocate_mapped(device, bytes);
    }
    reserved_row_bytes_ = row_bytes;
}

void Halo::exchange(std::size_t row_bytes, bool backward, const std::function<void()>& meanwhile) {
    const Device& device = domain_.device();
    const Side &source = backward ? received_ : given_, &target = backward ? given_ : received_;
    list_runs(source, source.for_mpi(), row_bytes, {}, sends_);
    list_runs(target, target.for_mpi(), row_bytes, {}, receives_);
    if (source.pinned_)
        copy_within(device, source.for_mpi(), source.data(), source.size() * row_bytes);
    if (device.is_cuda()) {
        // The GPU has its next work before the host waits, and the host waits only for the packing.
        packed_->place();
        meanwhile();
        if (!sends_.empty() || !receives_.empty()) packed_->wait();
    }
    Network& network = Network::of(domain_);
    network.start_exchange(sends_, receives_);
    if (!device.is_cuda()) meanwhile();
    network.finish_exchange();
    if (target.pinned_)
        copy_within(device, target.data(), target.for_mpi(), target.size() * row_bytes);
}

void Halo::exchange_lists(const void* given, std::span<const Index> given_starts, void* received,
                          std::span<const Index> received_starts, std::size_t item_bytes) {
    list_runs(given_, given, item_bytes, given_starts, sends_);
    list_runs(received_, received, item_bytes, received_starts, receives_);
    Network::of(domain_).start_exchange(sends_, receives_);
    Network::of(domain_).finish_exchange();
}

}  // namespace krylith::detail
