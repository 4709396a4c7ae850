#include "solvers/multigrid/hubs.hpp"

#include "formats/distributed/own_totals.hpp"
#include "formats/rowwise.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct MarkHubs {
    PatternView pattern;
    /// Null where the columns are as the rows.
    const int* column_lengths;
    Index limit;
    int* are_hubs;

    KRYLITH_FUNCTION Index operator()(Index i) const {
        return are_hubs[i] = pattern.length(i) > limit ||
                             (column_lengths != nullptr && column_lengths[i] > limit);
    }
};

struct Ties {
    PatternView pattern;
    const int* are_hubs;

    KRYLITH_FUNCTION bool is_hub(Index i) const { return are_hubs[i] != 0; }
    /// Calls `visit` with the position of each entry that stays.
    template <class Visit>
    KRYLITH_FUNCTION void visit(Index i, Visit visit) const {
        if (is_hub(i)) {
            if (const Index own = pattern.find(i, i); own >= 0) visit(own);
            return;
        }
        for (Index k = pattern.offsets[i]; k < pattern.offsets[i + 1]; ++k) {
            if (!is_hub(pattern.columns[k])) visit(k);
        }
    }
};

template <class T>
struct CopyKept : Ties {
    const Number<T>* values;
    CsrView<T> kept;

    KRYLITH_FUNCTION void operator()(Index i) const {
        Index to = kept.offsets[i];
        visit(i, [&](Index k) {
            kept.columns.set(to, pattern.columns[k]);
            kept.values[to++] = values[k];
        });
    }
};

}  // namespace

template <Scalar T>
DistributedCsr<T> Hubs<T>::untie_largest(DistributedCsr<T> A, bool counts_columns) {
    const Pattern& pattern = *A.pattern;
    const Device& device = pattern.device();
    const Index limit = std::max(longest_walk, hub_length(A.shape()));
    if (A.range().global_rows() <= limit || (!counts_columns && A.shape().longest_row() <= limit))
        return A;
    const Array<int> columns = counts_columns ? column_lengths(pattern) : Array<int>(device);
    const Array<int> are_hubs(device, pattern.rows);
    if (total(A.known_rows, MarkHubs{pattern.view(), counts_columns ? columns.data() : nullptr,
                                     limit, are_hubs.data()}) == 0)
        return A;
    A.known_rows.share(are_hubs);
    const Ties ties{pattern.view(), are_hubs.data()};
    Csr<T> kept = Csr<T>::on(offsets_of_rows(device, pattern.rows, pattern.cols, ties));
    for_each(device, pattern.rows, CopyKept<T>{ties, A.values.data(), CsrView<T>(kept)});
    return {std::move(kept), A.known_rows, A.known_columns};
}

KRYLITH_INSTANTIATE_CLASS(Hubs);

}  // namespace krylith::detail
