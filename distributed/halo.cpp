#include "distributed/halo.hpp"

#include <algorithm>

namespace krylith::detail {
namespace {

std::vector<Halo::Run> runs_of(const std::vector<Index>& counts) {
    std::vector<Halo::Run> runs;
    Index first = 0;
    for (int rank = 0; rank < std::ssize(counts); first += counts[rank++]) {
        if (counts[rank] > 0) runs.push_back({rank, first, counts[rank]});
    }
    return runs;
}

void list_runs(const Halo::Side& side, void* data, std::size_t row_bytes,
               std::vector<Message>& messages) {
    messages.clear();
    for (const auto& [rank, first, count] : side.runs)
        messages.push_back({rank, static_cast<char*>(data) + first * row_bytes, count * row_bytes});
}

}  // namespace

Halo::Halo(std::shared_ptr<Ranks> ranks, const Space& domain, const std::vector<Index>& wanted)
    : ranks_(std::move(ranks)),
      given_(domain.device()),
      received_(domain.device()),
      given_rows_(domain.device()) {
    if (!domain.spread()) return;
    const std::vector<Index>& starts = domain.spread()->starts;
    std::vector<Index> counts(ranks_->size()), asked(wanted.size()), rows;
    for (std::size_t k = 0, owner = 0; k < wanted.size(); ++k) {
        while (wanted[k] >= starts[owner + 1]) ++owner;
        ++counts[owner];
        asked[k] = wanted[k] - starts[owner];
    }
    received_.runs = runs_of(counts);
    given_.runs = runs_of(ranks_->all_to_all(counts));
    rows.resize(given_.size());
    list_runs(received_, asked.data(), sizeof(Index), sends_);
    list_runs(given_, rows.data(), sizeof(Index), receives_);
    ranks_->start_exchange(sends_, receives_);
    ranks_->finish_exchange();
    together(domain, [&] { given_rows_ = kernels::Array<Index>(domain.device(), rows); });
}

std::size_t Halo::bytes() const {
    return given_rows_.bytes() + given_.on_device_.bytes() + received_.on_device_.bytes();
}

void Halo::reserve(std::size_t row_bytes) {
    if (row_bytes <= reserved_row_bytes_) return;
    const Device& device = ranks_->device();
    // A copy from the old pinned memory may still be queued.
    device.synchronize();
    for (Side* side : {&given_, &received_}) {
        side->on_device_ =
            kernels::Array<char>(device, side->size() * static_cast<Index>(row_bytes));
        if (!ranks_->reaches_device())
            side->pinned_ = kernels::allocate_mapped(device, side->on_device_.bytes());
    }
    reserved_row_bytes_ = row_bytes;
}

void Halo::start(std::size_t row_bytes, bool backward) {
    const Side& source = backward ? received_ : given_;
    target_ = backward ? &given_ : &received_;
    row_bytes_ = row_bytes;
    if (source.pinned_)
        copy_within(ranks_->device(), source.for_mpi(), source.on_device_.data(),
                    source.size() * row_bytes);
    ranks_->device().synchronize();
    list_runs(source, source.for_mpi(), row_bytes, sends_);
    list_runs(*target_, target_->for_mpi(), row_bytes, receives_);
    ranks_->start_exchange(sends_, receives_);
}

void Halo::finish() {
    ranks_->finish_exchange();
    if (target_->pinned_)
        copy_within(ranks_->device(), target_->on_device_.data(), target_->for_mpi(),
                    target_->size() * row_bytes_);
}

}  // namespace krylith::detail
