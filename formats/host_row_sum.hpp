#pragma once

#include <krylith/kernels/number.hpp>

namespace krylith::detail {

/// On the host, CSR and slices add the terms of a row in this order, and so give the same bits.
/// Slices add them one after the other, and hold no row of over 255 entries.
template <class N, class Term>
N sum_of_row(Index first, Index end, Term term) {
    N sum = 0;
    if (end - first <= 255) {
        for (Index k = first; k < end; ++k) sum += term(k);
        return sum;
    }
    // In one long sum, each term would wait for the one before it.
    N sums[4]{};
    Index k = first;
    for (; k + 4 <= end; k += 4) {
        for (int part = 0; part < 4; ++part) sums[part] += term(k + part);
    }
    for (; k < end; ++k) sums[0] += term(k);
    return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace krylith::detail
