#pragma once

#include "device/atomic.hpp"
#include "device/lanes.hpp"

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

    /// A lane without a term has the key 0. Both arguments are used up.
    KRYLITH_FUNCTION void add(PerLane<int>& keys, PerLane<N>& terms, int variant) {
        PerLane<int> slots;
        PerLane<std::uint32_t> peers;
        std::uint32_t fresh = 0;
        if (variant == 0) {
            each_lane([&](int lane) { peers[lane] = equal_lanes(keys, lane); });
            fresh = lanes_where([&](int lane) {
                return keys[lane] != 0 && rank_of(peers[lane], lane) == 0 && find(keys[lane], slots[lane]);
            });
        } else {
            const std::uint32_t won = lanes_where([&](int lane) { return keys[lane] != 0 && find(keys[lane], slots[lane]); });
            const std::uint32_t used = lanes_where([&](int lane) { return keys[lane] != 0; });
            each_lane([&](int lane) { peers[lane] = used; });
#pragma unroll
            for (int bit = 1; bit < 2048; bit *= 2) {
                if (bit >= 128 && bit >= slots_) break;
                const std::uint32_t set = lanes_where([&](int lane) { return (slots[lane] & bit) != 0; });
                each_lane([&](int lane) { peers[lane] &= (slots[lane] & bit) != 0 ? set : ~set; });
            }
            fresh = lanes_where([&](int lane) { return keys[lane] != 0 && rank_of(peers[lane], lane) == 0 && (peers[lane] & won) != 0; });
        }
        sum_peers(keys, peers, terms);
        each_lane([&](int lane) {
            if (keys[lane] == 0 || rank_of(peers[lane], lane) != 0) return;
            N& sum = sums_[slots[lane]];
            sum = has_lane(fresh, lane) ? terms[lane] : sum + terms[lane];
            if (has_lane(fresh, lane))
                order_[size_ + rank_of(fresh, lane)] = static_cast<std::uint16_t>(slots[lane]);
        });
        size_ += count_lanes(fresh);
        meet_lanes();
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
    /// Leaves the sum of each set of peers in its first lane, by halving the sets.
    KRYLITH_FUNCTION static void sum_peers(PerLane<int>& keys, PerLane<std::uint32_t>& peers,
                                           PerLane<N>& terms) {
        PerLane<std::uint32_t> later;
        each_lane([&](int lane) { later[lane] = keys[lane] != 0 ? peers[lane] & ~1U << lane : 0; });
        for (int bit = 1; lanes_where([&](int lane) { return later[lane] != 0; }) != 0; bit *= 2) {
            PerLane<N> next;
            each_lane([&](int lane) { next[lane] = from_lane(terms, first_lane(later[lane])); });
            const std::uint32_t taken =
                lanes_where([&](int lane) { return (rank_of(peers[lane], lane) & bit) != 0; });
            each_lane([&](int lane) {
                if (later[lane] != 0) terms[lane] += next[lane];
                later[lane] = has_lane(taken, lane) ? 0 : later[lane] & ~taken;
            });
        }
    }

    N* sums_;
    int* keys_;
    std::uint16_t* order_;
    int slots_, shift_, size_ = 0;
};

}  // namespace krylith::detail
