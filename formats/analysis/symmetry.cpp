#include <limits>

#include "formats/analysis/analyser.hpp"
#include "formats/distributed/own_totals.hpp"
#include "formats/sparse/derived.hpp"
#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <Scalar T>
double allowed_gap() {
    return std::sqrt(std::numeric_limits<Real<T>>::epsilon());
}

template <class T>
struct DiffersFromMirror : RowTeams<T> {
    const double* weights;
    Numbering rows;
    double allowed;
    bool conjugates;

    KRYLITH_FUNCTION FirstFound operator()(Index thread) const {
        const Index i = this->row(thread);
        bool differs = false;
        this->visit_entries(thread, [&](Index k, Index j) {
            const double gap = magnitude(this->A.values[k] - conj_if(conjugates, this->A.at(j, i)));
            differs = differs || gap * larger(weights[i], weights[j]) > allowed;
        });
        return FirstFound::at(rows.global(i), differs);
    }
};

template <Scalar T>
FirstFound first_unsymmetric_row(DistributedCsr<T> A, const Array<double>& own_weights,
                                 bool conjugates = true) {
    A = std::move(A).with_neighbours(1);
    const Overlap& known = A.known_rows;
    const Array<double> weights = known.take(own_weights, known.own_only());
    const auto teams = RowTeams<T>::of(A);
    return total(known, teams.team,
                 DiffersFromMirror<T>{teams, weights.data(), known.numbering(), allowed_gap<T>(),
                                      conjugates});
}

/// Looking up the mirror images needs a copy in compressed rows. A random sum of the gaps needs
/// none, and settles the clear cases: one gap that is too large shows in it, and by Hoeffding's
/// inequality allowed gaps do not add up to much more than the root of their count.
template <Scalar T>
std::optional<bool> is_clearly_hermitian(const MatrixImpl<T>& A, const Array<double>& weights) {
    const Array<Wide<T>> sums(A.device(), weights.size());
    A.over_rows(CompareWithMirror<T>{weights.data(), sums.data()});
    const double gaps = magnitude(total_of<Wide<T>>(sums)) / allowed_gap<T>();
    if (gaps < 1.0 / 256) return true;
    if (gaps > 16 * std::sqrt(static_cast<double>(A.entries()))) return false;
    return std::nullopt;
}

}  // namespace

template <Scalar T>
bool Symmetry<T>::holds(const SystemMatrix<T>& A, const MeasuredRows<T>& rows,
                        const RowStatistics& statistics) {
    if (!same_rows(A.range(), A.domain())) return false;
    const MatrixImpl<T>& block = storage_of(A.block());
    if (!A.is_distributed() && block.is_known_hermitian(statistics.positive + statistics.negative))
        return true;
    const Array<double> weights = rows.weights();
    const std::optional<bool> clear = is_clearly_hermitian(block, weights);
    if (holds_anywhere(A.range(), clear == false)) return false;
    const bool blocks_are = holds_everywhere(A.range(), clear.has_value());
    if (blocks_are && !A.is_distributed()) return true;
    return !first_unsymmetric_row(blocks_are ? A.off_process_csr() : A.csr(), weights).found();
}

template <Scalar T>
bool Symmetry<T>::holds_for_transpose(const SystemMatrix<T>& A) {
    return !first_unsymmetric_row(A.csr(), MeasuredRows<T>(A).weights(), false).found();
}

template <Scalar T>
void Symmetry<T>::require(const char* call, const SystemMatrix<T>& A, const char* advice) {
    if (A.properties().is_hermitian) return;
    const FirstFound row = first_unsymmetric_row(A.csr(), MeasuredRows<T>(A).weights());
    refuse_for(Error::Cause::not_hermitian, call, ": the matrix is not ",
               is_complex<T> ? "Hermitian" : "symmetric", ": an entry of row ", row.position(),
               " (counted from 0) differs from its mirror image", advice);
}

template <class T>
bool require_triangle(const char* call, const Matrix<T>& A, bool is_lower) {
    require_square(call, A.range(), A.domain());
    const auto [rows, is_whole] = SystemMatrix<T>(A).properties();
    if (is_whole) return true;
    if (rows.has_lower && rows.has_upper) Symmetry<T>::require(call, A, "");
    if (is_lower ? rows.has_upper : rows.has_lower)
        refuse_for(Error::Cause::not_hermitian, call, ": it reads the ",
                   is_lower ? "lower" : "upper", " triangle, and only the other one is filled");
    // Even then, the diagonal is its own mirror image.
    Symmetry<T>::require(call, Derived<T>::diagonal(A, false), "");
    return false;
}

template <Scalar T>
double Symmetry<T>::probed_gap(const Operator<T>& A) {
    MultiVector<T> probes(A.domain(), 2), images(A.domain(), 2), weights(A.domain());
    Algebra<T>::fill_randomly(probes);
    // A first product gives each row's size. With D their inverse roots, all rows of D A D count
    // alike, so that a few huge ones cannot hide what the others are.
    A.apply(probes, images);
    const Real<T> usual = norm(images, Norm::infinity)[0];
    Algebra<T>::weigh_rows(images, usual > 0 ? usual : 1, weights);
    multiply_elementwise(weights, probes, probes);
    A.apply(probes, images);
    const T gap =
        dot(probes.column(0), images.column(1))[0] - dot(images.column(0), probes.column(1))[0];
    multiply_elementwise(weights, images, images);
    const std::vector<Real<T>> sizes = norm(images);
    return gap == T(0) ? 0 : std::abs(gap) / std::max(sizes[0], sizes[1]);
}

template <class T>
bool is_hermitian(const Operator<T>& A) {
    if (const auto matrix = SystemMatrix<T>::of(A)) return matrix->properties().is_hermitian;
    return Symmetry<T>::probed_gap(A) <= 100 * std::numeric_limits<Real<T>>::epsilon();
}

#define KRYLITH_INSTANTIATE(T)                                           \
    template class Symmetry<T>;                                          \
    template bool require_triangle(const char*, const Matrix<T>&, bool); \
    template bool is_hermitian(const Operator<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
