#pragma once

#include "device/atomic.hpp"
#include "device/lanes.hpp"
#include "device/loads.hpp"

namespace krylith::detail {

/// A hash table in a warp's shared memory, which sums terms by their keys. It lists the keys in the
/// order in which they came, and adds in the order of the lanes, so no result depends on a race.
template <class N>
class RowTable {
public:
    KRYLITH_FUNCTION static constexpr int capacity(int slots) { return slots / 4 * 3; }
    /// `slots` is a power of two from 64 to 65536.
    KRYLITH_FUNCTION static constexpr int bytes(int slots) {
        return slots * static_cast<int>(sizeof(N) + sizeof(int)) + 2 * capacity(slots);
    }

    KRYLITH_FUNCTION RowTable(char* room, int slots)
        : sums_(reinterpret_cast<N*>(room)),
          keys_(reinterpret_cast<int*>(sums_ + slots)),
          order_(reinterpret_cast<std::uint16_t*>(keys_ + slots)),
          slots_(slots),
          shift_(32 - count_lanes(slots - 1)) {
        spread_over_lanes(slots, [&](int slot) { keys_[slot] = 0; });
        meet_lanes();
    }

    KRYLITH_FUNCTION int size() const { return size_; }
    /// Whether one more `add` fits.
    KRYLITH_FUNCTION bool has_room() const { return size_ + warp_lanes <= capacity(slots_); }
    KRYLITH_FUNCTION int key(int ordinal) const { return keys_[order_[ordinal]]; }
    KRYLITH_FUNCTION N sum(int ordinal) const { return sums_[order_[ordinal]]; }
    /// An empty table lends its sums' memory.
    KRYLITH_FUNCTION int* scratch() const { return reinterpret_cast<int*>(sums_); }

    KRYLITH_FUNCTION void clear() {
        meet_lanes();
        spread_over_lanes(size_, [&](int ordinal) { keys_[order_[ordinal]] = 0; });
        size_ = 0;
        meet_lanes();
    }

    /// A lane without a term has the key 0.
    KRYLITH_FUNCTION void add(PerLane<int>& keys, PerLane<N>& terms) {
        PerLane<int> slots, turns;
        PerLane<std::uint32_t> peers;
        each_lane([&](int lane) { peers[lane] = equal_lanes(keys, lane); });
        const std::uint32_t won =
            lanes_where([&](int lane) { return keys[lane] != 0 && find(keys[lane], slots[lane]); });
        each_lane(
            [&](int lane) { turns[lane] = keys[lane] != 0 ? rank_of(peers[lane], lane) : -1; });
        const std::uint32_t fresh =
            lanes_where([&](int lane) { return turns[lane] == 0 && (peers[lane] & won) != 0; });
        each_lane([&](int lane) {
            if (turns[lane] != 0) return;
            N& sum = sums_[slots[lane]];
            sum = has_lane(fresh, lane) ? terms[lane] : sum + terms[lane];
            if (has_lane(fresh, lane))
                order_[size_ + rank_of(fresh, lane)] = static_cast<std::uint16_t>(slots[lane]);
        });
        size_ += count_lanes(fresh);
        meet_lanes();
        const int last = lanes_max([&](int lane) { return turns[lane]; });
        KRYLITH_KEEP_LOOP
        for (int turn = 1; turn <= last; ++turn) {
            each_lane([&](int lane) {
                if (turns[lane] == turn) sums_[slots[lane]] += terms[lane];
            });
            meet_lanes();
        }
    }

private:
    /// True if the key is new.
    KRYLITH_FUNCTION bool find(int key, int& slot) const {
        for (slot = static_cast<int>(static_cast<std::uint32_t>(key) * 0x9E3779B1U >> shift_);;
             slot = (slot + 1) & (slots_ - 1)) {
            const int there = claim_atomically(keys_[slot], key);
            if (there == 0 || there == key) return there == 0;
        }
    }

    N* sums_;
    int* keys_;
    std::uint16_t* order_;
    int slots_, shift_, size_ = 0;
};

}  // namespace krylith::detail
