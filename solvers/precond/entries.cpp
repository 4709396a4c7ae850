#include "solvers/precond/entries.hpp"

#include <krylith/algebra.hpp>

#include "formats/rowwise.hpp"
#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

struct TriangleOfRow {
    PatternView whole;
    bool upper;

    template <class Visit>
    KRYLITH_FUNCTION void visit(Index row, Visit visit) const {
        const Index first = whole.offsets[row], end = whole.offsets[row + 1];
        const Index boundary = whole.columns.lower_bound(first, end, upper ? row + 1 : row);
        for (Index k = upper ? boundary : first; k < (upper ? end : boundary); ++k)
            visit(whole.columns[k]);
    }
};

template <class T>
struct Invert {
    Elements<T> diagonal;
    bool positive;

    KRYLITH_FUNCTION FirstFound operator()(Index i) const {
        const Number<T> entry = diagonal(i), inverse = Number<T>(1) / entry;
        const bool usable =
            is_finite(entry) && is_finite(inverse) && (!positive || real(entry) > 0);
        if (usable) diagonal(i) = inverse;
        return FirstFound::at(i, !usable);
    }
};

template <class T>
struct PickValues {
    CsrView<T> from, to;

    KRYLITH_FUNCTION void operator()(Index row) const {
        Index source = from.offsets[row];
        const Index end = from.offsets[row + 1];
        for (Index k = to.offsets[row]; k < to.offsets[row + 1]; ++k) {
            const Index column = to.columns[k];
            while (source < end && from.columns[source] < column) ++source;
            to.values[k] =
                source < end && from.columns[source] == column ? from.values[source] : Number<T>(0);
        }
    }
};

template <class T>
struct UncoupleRow : RowTeams<T> {
    int fields;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread);
        this->visit_entries(thread, [&](Index k, Index j) {
            if ((i - j) % fields != 0) this->A.values[k] = 0;
        });
    }
};

}  // namespace

std::shared_ptr<const Pattern> strict_triangle(const Pattern& pattern, bool upper) {
    return pattern_of_rows(pattern.device(), pattern.rows, pattern.cols,
                           TriangleOfRow{pattern.view(), upper});
}

template <Scalar T>
FirstFound Entries<T>::invert(const View<T>& pivots, bool positive) {
    return total(pivots.device(), pivots.rows(), Invert<T>{pivots, positive});
}

template <Scalar T>
MultiVector<T> Entries<T>::invert_diagonal(const char* call, MultiVector<T> diagonal,
                                           bool positive) {
    require_shape(call, "the diagonal", diagonal.view().footprint(), diagonal.rows(), 1);
    const FirstFound bad = invert(diagonal, positive);
    if (!bad.found()) return diagonal;
    T entry{};
    download(diagonal.view().block(bad.position(), 0, 1, 1), &entry, 1);
    refuse_row(call, "the diagonal entry of", diagonal.space().first_row() + bad.position(), "is ",
               entry == T{} ? "zero or missing" : text(entry),
               positive ? "; expected a positive definite matrix" : ", and has no finite inverse",
               "; try block Jacobi, or MINRES or GMRES without a preconditioner");
}

template <Scalar T>
void Entries<T>::uncouple_fields(const Csr<T>& A, int fields) {
    const UncoupleRow<T> pass{RowTeams<T>::of(A, RowWork::writing), fields};
    for_each(A.pattern->device(), pass.threads(), pass);
}

template <Scalar T>
Csr<T> Entries<T>::restrict_to(const Csr<T>& A, std::shared_ptr<const Pattern> pattern) {
    Values<T> values(pattern->device(), pattern->entries());
    Csr<T> part{std::move(pattern), std::move(values)};
    for_each(part.pattern->device(), part.pattern->rows,
             PickValues<T>{CsrView<T>(A), CsrView<T>(part)});
    return part;
}

KRYLITH_INSTANTIATE_CLASS(Entries);

}  // namespace krylith::detail
