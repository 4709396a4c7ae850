#include "formats/analysis/constraints.hpp"

#include "device/total.hpp"
#include "formats/analysis/analyser.hpp"
#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// 0 for a row in which no entry opposes its mirror image, 2 if most do and at `least` so many, and
/// otherwise 1.
template <class T>
KRYLITH_FUNCTION int opposition_of(const CsrView<T>& A, Index i, int least) {
    int opposed = 0, alike = 0;
    for (Index k = A.offsets[i]; k < A.offsets[i + 1] && k < A.offsets[i] + longest_walk; ++k) {
        const double product = real(widen(A.values[k]) * widen(A.at(A.columns[k], i)));
        opposed += product < 0 ? 1 : 0;
        alike += product > 0 ? 1 : 0;
    }
    return opposed == 0 ? 0 : opposed > alike && opposed >= least ? 2 : 1;
}

template <class T>
struct SampleOpposition {
    CsrView<T> A;
    Index first, rows, samples;

    KRYLITH_FUNCTION Sums<Index, 3> operator()(Index sample) const {
        Sums<Index, 3> counts{};
        counts[opposition_of(A, first + sampled_item(sample, samples, rows), 4)] = 1;
        return counts;
    }
};

/// 1 for a row that leans on a far stiffer one. A row with a penalty is stiffer still.
template <class T>
struct SampleJump {
    CsrView<T> F;
    Index samples;

    KRYLITH_FUNCTION Index operator()(Index sample) const {
        const Index i = sampled_item(sample, samples, F.rows);
        const double own = magnitude(F.at(i, i));
        for (Index k = F.offsets[i]; k < F.offsets[i + 1] && k < F.offsets[i] + longest_walk; ++k) {
            if (magnitude(F.values[k]) < 0.02 * own) continue;
            const double other = magnitude(F.at(F.columns[k], F.columns[k]));
            if (other > 30 * own && other < 1e8 * own) return 1;
        }
        return 0;
    }
};

template <class T>
struct MarkOpposed {
    CsrView<T> A;
    Index first;
    char* marks;

    KRYLITH_FUNCTION void operator()(Index i) const {
        marks[i] = opposition_of(A, first + i, 1) == 2;
    }
};

template <class T>
struct MarkOddDiagonal {
    Elements<const T> diagonal;
    double usual_sign;
    char* marks;

    KRYLITH_FUNCTION void operator()(Index i) const {
        marks[i] = !(real(diagonal(i)) * usual_sign > 0);
    }
};

/// An unknown without a diagonal entry that meets only constraints is bound by them, and is none
/// itself.
template <class T>
struct KeepBindingRow : RowTeams<T> {
    Elements<const T> diagonal;
    Numbering rows;
    char* marks;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread);
        bool binds = false;
        this->visit_entries(thread, [&](Index k, Index j) {
            binds = binds ||
                    !(diagonal(j) == Number<T>(0) || (j != i && this->A.values[k] == Number<T>(0)));
        });
        binds = this->team.where(binds) != 0;
        if (this->leads(thread) && rows.is_own(i) && !binds) marks[i - rows.below] = 0;
    }
};

}  // namespace

template <Scalar T>
std::vector<bool> Constraints<T>::marks(const SystemMatrix<T>& A) {
    const RowStatistics rows = A.properties().rows;
    const Array<char> marks(A.device(), A.rows());
    if (have_turned_signs(A)) {
        const DistributedCsr<T> csr = A.csr().with_neighbours(1);
        for_each(A.device(), A.rows(),
                 MarkOpposed<T>{CsrView<T>(csr), csr.known_rows.first_own(), marks.data()});
    } else {
        const MultiVector<T> diagonal = A.diagonal();
        for_each(
            A.device(), A.rows(),
            MarkOddDiagonal<T>{diagonal, rows.negative > rows.positive ? -1.0 : 1.0, marks.data()});
    }
    if (rows.zero > 0 && rows.positive + rows.negative > 0) {
        const DistributedCsr<T> csr = A.csr().with_neighbours(1);
        const MultiVector<T> diagonal = csr.known_rows.with_ghosts(A.diagonal());
        const KeepBindingRow<T> pass{RowTeams<T>::of(csr), diagonal, csr.known_rows.numbering(),
                                     marks.data()};
        for_each(A.device(), pass.threads(), pass);
    }
    const std::vector<char> on_host = marks.to_host();
    return {on_host.begin(), on_host.end()};
}

template <Scalar T>
bool Constraints<T>::have_turned_signs(const SystemMatrix<T>& A) {
    const auto [rows, is_hermitian] = A.properties();
    if (is_hermitian || A.is_dense() || rows.radius <= 1.01 || rows.zero > 0 ||
        std::min(rows.positive, rows.negative) > 0)
        return false;
    const DistributedCsr<T> csr = A.csr().with_neighbours(1);
    const Index samples = std::min<Index>(A.rows(), 256);
    const auto counts =
        total(Space(A.device(), samples, A.range().distribution()),
              SampleOpposition<T>{CsrView<T>(csr), csr.known_rows.first_own(), A.rows(), samples});
    return 50 * counts[2] > counts[1] && counts[2] <= counts[1] && 8 * counts[0] < counts[1];
}

template <Scalar T>
bool Constraints<T>::meet_jumps(const SystemMatrix<T>& F) {
    if (F.properties().rows.log2_spread() < 5) return false;
    const Csr<T> own = storage_of(F.block()).csr();
    const Space samples(F.device(), std::min<Index>(F.rows(), 4096), F.range().distribution());
    return 500 * total(samples, SampleJump<T>{CsrView<T>(own), samples.rows()}) >
           sum_over(F.range(), samples.rows());
}

KRYLITH_INSTANTIATE_CLASS(Constraints);

}  // namespace krylith::detail
