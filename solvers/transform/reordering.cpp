#include "solvers/transform/rules.hpp"

#include <krylith/kernels.hpp>

#include "formats/sparse/cells.hpp"
#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// With fewer rows, a vector stays in the cache in any order.
constexpr Index least_reordered_rows = Index{1} << 17;
constexpr int reordering_cell = 512;
/// Sorting a row takes the square of its length.
constexpr Index longest_reordered_row = 512;

struct InvertRowOrder {
    IndexPointer old_rows, new_rows;
    KRYLITH_FUNCTION void operator()(Index i) const { new_rows.set(old_rows[i], i); }
};

struct InterleaveRow {
    IndexPointer old_rows;
    Index nodes, fields;
    KRYLITH_FUNCTION void operator()(Index i) const {
        old_rows.set(i, i % fields * nodes + i / fields);
    }
};

struct TakeOldLengths {
    PatternView old;
    IndexPointer old_rows;
    Index* lengths;
    KRYLITH_FUNCTION void operator()(Index i) const { lengths[i] = old.length(old_rows[i]); }
};

/// The teams are those of the new matrix, whose columns are not set yet.
template <class T>
struct MovedRows : RowTeams<T> {
    CsrView<T> old;
    IndexPointer old_rows;
    int* unsorted;

    /// Calls `visit(first, length, k, the old position of that entry)`.
    template <class Visit>
    KRYLITH_FUNCTION void visit_moved(Index thread, Visit visit) const {
        const Index i = this->team.row(thread);
        if (i >= old.rows) return;
        const Index first = this->A.offsets[i], old_first = old.offsets[old_rows[i]];
        const auto length = static_cast<int>(this->A.length(i));
        for (int k = this->team.lane(thread); k < length; k += this->team.size)
            visit(first, length, k, old_first + k);
    }
};

template <class T>
struct RenumberColumns : MovedRows<T> {
    IndexPointer new_rows;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        this->visit_moved(thread, [&](Index first, int /*length*/, int k, Index from) {
            this->unsorted[first + k] = static_cast<int>(new_rows[this->old.columns[from]]);
        });
    }
};

template <class T>
struct SortMovedRows : MovedRows<T> {
    KRYLITH_FUNCTION void operator()(Index thread) const {
        this->visit_moved(thread, [&](Index first, int length, int k, Index from) {
            const int* columns = this->unsorted + first;
            int rank = 0;
            for (int other = 0; other < length; ++other) rank += int{columns[other] < columns[k]};
            this->A.columns.set(first + rank, columns[k]);
            this->A.values[first + rank] = this->old.values[from];
        });
    }
};

}  // namespace

template <Scalar T>
std::optional<Reordering<T>> Reordering<T>::of(const Pattern& pattern) {
    if (pattern.rows < least_reordered_rows || pattern.longest_row() > longest_reordered_row ||
        !is_scrambled(pattern))
        return std::nullopt;
    return Reordering(Cells::of(pattern, reordering_cell).rows);
}

template <Scalar T>
Reordering<T> Reordering<T>::interleaving(const Space& space, int fields) {
    IndexArray old_rows(space.device(), space.rows());
    for_each(space.device(), space.rows(),
             InterleaveRow{old_rows.pointer(), space.rows() / fields, fields});
    return Reordering(std::move(old_rows));
}

template <Scalar T>
Reordering<T>::Reordering(IndexArray old_rows)
    : old_rows_(std::move(old_rows)), new_rows_(old_rows_.device(), old_rows_.size()) {
    for_each(old_rows_.device(), old_rows_.size(),
             InvertRowOrder{old_rows_.pointer(), new_rows_.pointer()});
}

template <Scalar T>
Csr<T> Reordering<T>::applied_to(const Csr<T>& A) const {
    const Device& device = old_rows_.device();
    const Index rows = old_rows_.size();
    Array<Index> lengths(device, rows + 1);
    for_each(device, rows, TakeOldLengths{A.pattern->view(), old_rows_.pointer(), lengths.data()});
    Csr<T> moved = Csr<T>::on(Pattern::from_lengths(rows, std::move(lengths)));
    const Array<int> unsorted(device, A.values.size());
    const MovedRows<T> teams{RowTeams<T>::of(moved, RowWork::writing), CsrView<T>(A),
                             old_rows_.pointer(), unsorted.data()};
    for_each(device, teams.threads(), RenumberColumns<T>{teams, new_rows_.pointer()});
    for_each(device, teams.threads(), SortMovedRows<T>{teams});
    return moved;
}

KRYLITH_INSTANTIATE_CLASS(Reordering);

}  // namespace krylith::detail
