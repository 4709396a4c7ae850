#pragma once

#include <cstring>

#include "device/atomic.hpp"

// Finding the few distinct items among many: each is hashed, and the hashes are collected in a
// small table. Two items may share a hash, so the caller confirms what it finds.
namespace krylith::detail {

using Fingerprint = unsigned long long;

class Fingerprinter {
public:
    template <class Value>
    KRYLITH_FUNCTION void add(Value value) {
        std::uint64_t words[(sizeof value + 7) / 8]{};
        memcpy(words, &value, sizeof value);
        for (const std::uint64_t word : words) {
            hash_ = (hash_ ^ word) * 0x9E3779B97F4A7C15;
            hash_ ^= hash_ >> 29;
        }
    }
    /// Never zero, which marks a free slot.
    KRYLITH_FUNCTION Fingerprint result() const { return hash_ | 1; }

private:
    Fingerprint hash_ = 1;
};

struct FingerprintSlot {
    /// -1 if the table has no room.
    int number;
    /// True for exactly one of the threads that ask for a fingerprint.
    bool is_new;

    KRYLITH_FUNCTION static FingerprintSlot claim(Fingerprint* table, int slots, Fingerprint own) {
        constexpr int most_probes = 64;
        for (int probe = 0; probe < most_probes; ++probe) {
            const auto slot = static_cast<int>(((own >> 32) + probe) % slots);
            Fingerprint found = peek_cached(table[slot]);
            if (found == 0) found = peek(table[slot]);
            if (found == 0) found = claim_atomically(table[slot], own);
            if (found == 0 || found == own) return {slot, found == 0};
        }
        return {-1, false};
    }
};

}  // namespace krylith::detail
