#include "device/recording.hpp"

#include <algorithm>
#include <atomic>
#include <utility>

#include <krylith/error.hpp>

namespace krylith::detail {
namespace {

thread_local Recording* active_recording = nullptr;
std::atomic<Index> buffers_so_far = 0;

}  // namespace

Recording::Scope::Scope(Recording* recording, const Backend* backend)
    : outer_(std::exchange(active_recording, recording)) {
    if (recording == nullptr) return;
    recording->backend_ = backend;
    recording->newest_at_launch_ = buffers_so_far;
}

Recording::Scope::~Scope() { active_recording = outer_; }

Recording::Part::Part() {
    if (recording_ != nullptr) outer_limit_ = std::exchange(recording_->limit_, unlimited);
}

Recording::Part::Part(const OperatorKey& key, const std::function<OperatorNote()>& make_note) {
    if (recording_ == nullptr) return;
    const auto [entry, is_new] = recording_->operators_.try_emplace(key);
    if (is_new) {
        entry->second = make_note();
        entry->second.newest_buffer = std::min(recording_->limit_, recording_->newest_at_launch_);
    }
    outer_limit_ = std::exchange(recording_->limit_, entry->second.newest_buffer);
}

Recording::Part::~Part() {
    if (recording_ != nullptr) recording_->limit_ = outer_limit_;
}

Recording* Recording::active() { return active_recording; }

Index Recording::next_buffer_number() { return ++buffers_so_far; }

void Recording::note_buffer(Index number, const std::shared_ptr<const void>& life) {
    buffers_.try_emplace(number, life);
    has_strayed_ = has_strayed_ || (number > limit_ && number <= newest_at_launch_);
}

bool Recording::is_current() const {
    return !has_strayed_ && std::none_of(buffers_.begin(), buffers_.end(), [](const auto& entry) {
        return entry.second.expired();
    }) && std::all_of(operators_.begin(), operators_.end(), [](const auto& entry) {
        return entry.second.is_unchanged();
    });
}

void Recording::prepare_operators() const {
    for (const auto& [key, note] : operators_) note.prepare();
}

void Recording::require_same_work() const {
    if (has_strayed_) {
        refuse(
            "a replayable operator now uses other memory than when it was recorded, which a GPU "
            "would not notice; raise its revision(), or let it say that it is not replayable");
    }
}

}  // namespace krylith::detail
