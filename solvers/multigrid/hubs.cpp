#include "solvers/multigrid/hubs.hpp"

#include <krylith/kernels/sums.hpp>

#include "device/build.hpp"
#include "device/total.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct Ties {
    PatternView pattern;
    /// Null where the columns are as the rows.
    const int* column_lengths;
    Index limit;

    KRYLITH_FUNCTION bool is_hub(Index i) const {
        return pattern.length(i) > limit ||
               (column_lengths != nullptr && column_lengths[i] > limit);
    }
    /// Calls `visit` with the position of each entry that stays.
    template <class Visit>
    KRYLITH_FUNCTION void visit_kept(Index i, Visit visit) const {
        if (is_hub(i)) {
            if (const Index own = pattern.find(i, i); own >= 0) visit(own);
            return;
        }
        for (Index k = pattern.offsets[i]; k < pattern.offsets[i + 1]; ++k) {
            if (!is_hub(pattern.columns[k])) visit(k);
        }
    }
};

struct CountHubs : Ties {
    KRYLITH_FUNCTION Index operator()(Index i) const { return Index{is_hub(i)}; }
};

struct CountKept : Ties {
    Index* lengths;
    KRYLITH_FUNCTION void operator()(Index i) const {
        Index count = 0;
        visit_kept(i, [&](Index /*k*/) { ++count; });
        lengths[i] = count;
    }
};

template <class T>
struct CopyKept : Ties {
    const Number<T>* values;
    CsrView<T> kept;

    KRYLITH_FUNCTION void operator()(Index i) const {
        Index to = kept.offsets[i];
        visit_kept(i, [&](Index k) {
            kept.columns.set(to, pattern.columns[k]);
            kept.values[to++] = values[k];
        });
    }
};

}  // namespace

template <Scalar T>
Csr<T> Hubs<T>::untie_largest(Csr<T> A, bool counts_columns) {
    const Pattern& pattern = *A.pattern;
    const Device& device = pattern.device();
    const Index limit = std::max(longest_walk, hub_length(pattern));
    if (pattern.rows <= limit || (!counts_columns && pattern.longest_row() <= limit)) return A;
    const Array<int> columns = counts_columns ? column_lengths(pattern) : Array<int>(device);
    const Ties ties{pattern.view(), counts_columns ? columns.data() : nullptr, limit};
    if (total(device, pattern.rows, CountHubs{ties}) == 0) return A;
    Array<Index> lengths(device, pattern.rows + 1);
    for_each(device, pattern.rows, CountKept{ties, lengths.data()});
    Csr<T> kept = Csr<T>::on(Pattern::from_lengths(pattern.cols, std::move(lengths)));
    for_each(device, pattern.rows, CopyKept<T>{ties, A.values.data(), CsrView<T>(kept)});
    return kept;
}

KRYLITH_INSTANTIATE_CLASS(Hubs);

}  // namespace krylith::detail
