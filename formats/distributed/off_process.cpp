#include "formats/distributed/off_process.hpp"

#include <krylith/kernels.hpp>

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct PickRows {
    Elements<const T> x;
    const Index* rows;
    Elements<T> few;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const { few(i, j) = x(rows[i], j); }
};

template <class T>
struct AddToRows {
    Blend<T> blend;
    Elements<const T> few;
    const Index* rows;
    Elements<T> y;

    KRYLITH_FUNCTION bool begin(Index /*j*/) { return blend.load(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        y(rows[i], j) += blend.scaled(few(i, j));
    }
};

/// Term `count`, after those of the rows, is the rank's sum so far.
template <class T>
struct AddRowsAndDot {
    Elements<const T> few, w;
    const Index* rows;
    Index count;
    Elements<T> y, dots;

    KRYLITH_FUNCTION Wide<T> operator()(Index i, Index j) const {
        if (i == count) return widen(dots(0, j));
        y(rows[i], j) += few(i, j);
        return inner(w(rows[i], j), few(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, Wide<T> sum) const { dots(0, j) = Number<T>(sum); }
};

template <class T>
struct RelaxRows {
    Relaxation<T> relaxation;
    Elements<const T> few;
    const Index* rows;
    Elements<T> y;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const Number<T> scale = relaxation.d != nullptr ? relaxation.d[rows[i]] : Number<T>(1);
        y(rows[i], j) -= scale * few(i, j) * relaxation.alpha;
    }
};

/// Goes through all of a rank's entries. A CPU thread takes many, and so searches seldom.
struct EntryRuns {
    IndexPointer positions;
    Index off_process_entries, entries, length;

    EntryRuns(const OffProcessPlaces& places, Index block_entries)
        : positions{places.positions.data(), true},
          off_process_entries(places.positions.size()),
          entries(block_entries + off_process_entries),
          length(places.positions.device().is_cuda() ? 1 : 256) {}
    Index count() const { return ceil_div(entries, length); }

    /// Calls `visit(position, whether it is the off-process block's, its position there or in the
    /// block)`.
    template <class Visit>
    KRYLITH_FUNCTION void visit_run(Index run, Visit visit) const {
        Index passed = positions.lower_bound(0, off_process_entries, run * length);
        for (Index k = run * length; k < (run + 1) * length && k < entries; ++k) {
            const bool is_off_process = passed < off_process_entries && positions[passed] == k;
            visit(k, is_off_process, is_off_process ? passed : k - passed);
            passed += Index{is_off_process};
        }
    }
};

template <class T>
struct DealValues : EntryRuns {
    const Number<T>* values;
    IndexPointer first;
    Number<T>*block, *off_process;

    KRYLITH_FUNCTION void operator()(Index run) const {
        const Number<T>* own = values + (first.data != nullptr ? first[0] : 0);
        visit_run(run, [&](Index k, bool is_off_process, Index at) {
            (is_off_process ? off_process : block)[at] = own[k];
        });
    }
};

template <class T>
struct JoinEntries : EntryRuns {
    CsrView<T> block, off_process, whole;
    Numbering columns;

    KRYLITH_FUNCTION void operator()(Index run) const {
        visit_run(run, [&](Index k, bool is_off_process, Index at) {
            const Index column = is_off_process ? off_process.columns[at] : block.columns[at];
            whole.columns.set(k, column + (!is_off_process          ? columns.below
                                           : column < columns.below ? 0
                                                                    : columns.own));
            whole.values[k] = is_off_process ? off_process.values[at] : block.values[at];
        });
    }
};

struct JoinOffsets {
    PatternView block, off_process, whole;
    IndexPointer off_process_rows;

    KRYLITH_FUNCTION void operator()(Index row) const {
        whole.offsets.set(
            row, block.offsets[row] +
                     off_process.offsets[off_process_rows.lower_bound(0, off_process.rows, row)]);
    }
};

}  // namespace

template <Scalar T>
void OffProcessPasses<T>::pick(In x, const Index* rows, const View<T>& few) {
    for_each(few.space(), few.cols(), PickRows<T>{x, rows, few});
}

template <Scalar T>
void OffProcessPasses<T>::add(const Coefficient<T>& alpha, In few, const Index* rows,
                              const View<T>& y) {
    for_each(few.space(), few.cols(), AddToRows<T>{Blend<T>(alpha, 1), few, rows, y});
}

template <Scalar T>
void OffProcessPasses<T>::add_and_dot(In few, const Index* rows, const View<T>& y, In w,
                                      const View<T>& dots) {
    reduce(Space(y.device(), few.rows() + 1, y.space().distribution()), y.cols(),
           AddRowsAndDot<T>{few, w, rows, few.rows(), y, dots});
}

template <Scalar T>
void OffProcessPasses<T>::relax(const Relaxation<T>& relaxation, In few, const Index* rows,
                                const View<T>& y) {
    for_each(few.space(), few.cols(), RelaxRows<T>{relaxation, few, rows, y});
}

template <Scalar T>
void OffProcessPasses<T>::deal(const Number<T>* values, IndexPointer first,
                               const OffProcessPlaces& places, const Values<T>& block,
                               const Values<T>& off_process) {
    const EntryRuns runs(places, block.size());
    for_each(block.device(), runs.count(),
             DealValues<T>{runs, values, first, block.data(), off_process.data()});
}

template <Scalar T>
Csr<T> OffProcessPasses<T>::join(const Csr<T>& block, const Csr<T>& off_process,
                                 const OffProcessPlaces& places, const Overlap& columns) {
    const Device& device = columns.device();
    const EntryRuns runs(places, block.values.size());
    const Index rows = block.pattern->rows;
    Csr<T> whole = Csr<T>::on(Pattern::allocate(device, rows, columns.size(), runs.entries));
    const CsrView<T> inner(block), outer(off_process), both(whole);
    for_each(device, rows + 1, JoinOffsets{inner, outer, both, {places.rows.data(), true}});
    for_each(device, runs.count(), JoinEntries<T>{runs, inner, outer, both, columns.numbering()});
    return whole;
}

KRYLITH_INSTANTIATE_CLASS(OffProcessPasses);

}  // namespace krylith::detail
