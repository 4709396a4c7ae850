#pragma once

#include "formats/distributed/selection.hpp"
#include "formats/sparse/spgemm.hpp"

// The one form in which set-up code reads a matrix: a rank's compressed rows, with the overlaps
// that number them and their columns. A serial matrix is the case without ghosts, and there no call
// of this header copies anything. All ranks make each call together, unless it says that it is
// local.
namespace krylith::detail {

struct DistributedPattern {
    std::shared_ptr<const Pattern> pattern;
    /// A ghost's row may lack entries, or be wrong: only own rows count.
    Overlap known_rows, known_columns;

    /// Local. `global` has a row for each of `rows`, and the column numbers of the whole domain.
    static DistributedPattern from_global(std::shared_ptr<const Pattern> global,
                                          const Overlap& rows, const Space& domain);

    /// Local: the entries of the own rows in other ranks' columns.
    std::vector<ForeignEntry> off_process() const;
    /// Of all ranks' own rows.
    Index global_entries() const;
    Index longest_row() const { return largest_over(known_rows.space(), pattern->longest_row()); }
    /// The own rows, and those of other ranks that have an entry in this rank's columns.
    Overlap rows_reaching_here() const;
    /// With the ghosts' rows as their owners have them. Without `columns`, it has all that they
    /// need; with them, other entries are dropped.
    DistributedPattern over(const Overlap& rows, const std::optional<Overlap>& columns = {}) const;
    DistributedPattern transposed() const;
};

template <Scalar T>
struct DistributedCsr : Csr<T> {
    Overlap known_rows, known_columns;

    static DistributedCsr serial(Csr<T> csr);
    /// Local, as that of `DistributedPattern`.
    static DistributedCsr from_global(Csr<T> global, const Overlap& rows, const Space& domain);
    /// Local, with 1 for every entry.
    static DistributedCsr ones_on(const DistributedPattern& shape);
    /// Row k has a 1 in the column `picked[k]`, which is a global number.
    static DistributedCsr picking(const Space& domain, std::span<const Index> picked);
    /// Fills in `lengths` if it is empty, and otherwise skips the counting.
    static DistributedCsr product(const DistributedCsr& A, const DistributedCsr& B,
                                  RowLengths& lengths);
    static DistributedCsr product(const DistributedCsr& A, const DistributedCsr& B) {
        RowLengths lengths;
        return product(A, B, lengths);
    }
    /// Local: alpha A + beta B.
    static DistributedCsr sum(T alpha, const DistributedCsr& A, T beta, const DistributedCsr& B);

    DistributedPattern shape() const { return {this->pattern, known_rows, known_columns}; }
    const Space& range() const { return known_rows.space(); }
    /// The same values, for a call that would use this one up. It may not outlive this one.
    DistributedCsr borrowed() const {
        return {{this->pattern, Overlap::borrowed(this->values)}, known_rows, known_columns};
    }
    DistributedCsr clone() const {
        return {{this->pattern, this->values.clone()}, known_rows, known_columns};
    }

    /// Local: the entries that it has in those rows and columns.
    DistributedCsr within(const Overlap& rows, const Overlap& columns) &&;
    /// As that of `DistributedPattern`.
    DistributedCsr over(const Overlap& rows, const std::optional<Overlap>& columns = {}) &&;
    /// This rank's columns, with the entries of all ranks' rows.
    DistributedCsr own_columns() &&;
    /// Of a square matrix: with one overlap for rows and columns, in which the own rows and the own
    /// columns are both whole. A pass may then look up the mirror image of any own entry.
    DistributedCsr with_neighbours(int node_size) &&;
    /// Of such a one: with so many more ghosts that the rows of its present ones are whole too.
    DistributedCsr deepened() &&;
    DistributedCsr adjoint() const;
};

}  // namespace krylith::detail
