#include "solvers/transform/rules.hpp"

#include <limits>

#include <krylith/algebra.hpp>

#include "device/atomic.hpp"
#include "device/total.hpp"
#include "formats/analysis/row_measures.hpp"
#include "formats/sparse/row_teams.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// Added to an exponent, so that 0 stands for no nonzero entry.
constexpr int exponent_bias = 4096;

KRYLITH_FUNCTION int exponent_of(double size) {
    int exponent = 0;
    std::frexp(size, &exponent);
    return size > 0 && is_finite(size) ? exponent + exponent_bias : 0;
}

/// A thread for each entry, since rows may be long.
template <class T>
struct NoteLargest {
    CsrView<T> A;
    /// Without them, it is the rows' largest entries that are noted.
    Elements<const T> row_factors;
    int* exponents;

    KRYLITH_FUNCTION void operator()(Index k) const {
        const Index row = A.row_of(k);
        const bool by_columns = row_factors.data != nullptr;
        const double size = rough_size(A.values[k]) * (by_columns ? real(row_factors(row)) : 1);
        raise_atomically(exponents[by_columns ? A.columns[k] : row], exponent_of(size));
    }
};

template <class T>
struct FactorFromExponent {
    const int* exponents;
    int limit;
    Elements<T> factors;

    KRYLITH_FUNCTION void operator()(Index i) const {
        const int wanted = exponents[i] == 0 ? 0 : exponent_bias - exponents[i];
        factors(i) = static_cast<Real<T>>(std::ldexp(1.0, wanted < -limit  ? -limit
                                                          : wanted > limit ? limit
                                                                           : wanted));
    }
};

template <class T>
struct FactorFromDiagonal {
    Elements<const T> diagonal;
    Elements<T> factors;

    KRYLITH_FUNCTION void operator()(Index i) const {
        const int exponent = exponent_of(rough_size(diagonal(i)));
        factors(i) = static_cast<Real<T>>(
            exponent == 0 ? 1 : std::ldexp(1.0, (exponent_bias - exponent) / 2));
    }
};

/// One step of Ruiz, "A scaling algorithm to equilibrate both rows and columns norms in matrices",
/// 2001. It counts the factors that change.
template <class T>
struct ScaleSymmetrically : RowTeams<T> {
    int limit;
    Elements<const T> earlier;
    Elements<T> factors;

    KRYLITH_FUNCTION Index operator()(Index thread) const {
        const Index i = this->row(thread);
        double largest = 0;
        this->visit_entries(thread, [&](Index k, Index j) {
            largest = larger(largest, rough_size(this->A.values[k]) * real(earlier(j)));
        });
        const int exponent = exponent_of(this->team.largest(largest) * real(earlier(i)));
        if (!this->leads(thread)) return 0;
        const int before = exponent_of(real(earlier(i))) - exponent_bias - 1,
                  wanted = before + (exponent == 0 ? 0 : (exponent_bias - exponent) / 2),
                  after = wanted < -limit  ? -limit
                          : wanted > limit ? limit
                                           : wanted;
        factors(i) = static_cast<Real<T>>(std::ldexp(1.0, after));
        return after != before ? 1 : 0;
    }
};

template <class T>
struct ScaleEntries : RowTeams<T> {
    Elements<const T> left, right;

    KRYLITH_FUNCTION void operator()(Index thread) const {
        const Index i = this->row(thread);
        this->visit_entries(thread, [&](Index k, Index j) {
            // A factor of a penalty row and one of a tiny column may overflow as a product.
            this->A.values[k] =
                Number<T>(widen(this->A.values[k]) * (left.data != nullptr ? real(left(i)) : 1) *
                          (right.data != nullptr ? real(right(j)) : 1));
        });
    }
};

}  // namespace

template <Scalar T>
Scaling<T> Scaling<T>::by_diagonal(const MultiVector<T>& diagonal) {
    MultiVector<T> factors(diagonal.space());
    for_each(diagonal.device(), diagonal.rows(), FactorFromDiagonal<T>{diagonal, factors});
    return {clone(factors), std::move(factors)};
}

template <Scalar T>
Scaling<T> Scaling<T>::by_largest_entries(const Csr<T>& A) {
    const Device& device = A.pattern->device();
    const Index order = A.pattern->rows;
    MultiVector<T> rows(device, order), columns(device, order);
    Array<int> exponents(device, order);
    for (MultiVector<T>* factors : {&rows, &columns}) {
        exponents.clear();
        const auto earlier = factors == &rows ? Elements<const T>() : Elements<const T>(rows);
        for_each(device, A.values.size(), NoteLargest<T>{CsrView<T>(A), earlier, exponents.data()});
        for_each(device, order,
                 FactorFromExponent<T>{exponents.data(),
                                       std::numeric_limits<Real<T>>::max_exponent - 2, *factors});
    }
    return {std::move(rows), std::move(columns)};
}

template <Scalar T>
Scaling<T> Scaling<T>::symmetrically(const Csr<T>& A) {
    const Device& device = A.pattern->device();
    const auto teams = RowTeams<T>::of(A);
    MultiVector<T> factors(device, A.pattern->rows), next(device, A.pattern->rows);
    fill(factors, 1);
    // Each step halves the exponents that are left.
    for (Index step = 0, changes = 1; step < 14 && changes > 0; ++step) {
        changes = total(device, teams.threads(),
                        ScaleSymmetrically<T>{teams, std::numeric_limits<Real<T>>::max_exponent - 2,
                                              factors, next});
        std::swap(factors, next);
    }
    return {clone(factors), std::move(factors)};
}

template <Scalar T>
void Scaling<T>::apply_to(const DistributedCsr<T>& A) const {
    if (!any()) return;
    std::optional<MultiVector<T>> of_rows, of_columns;
    const auto with_ghosts = [](const std::optional<MultiVector<T>>& own, const Overlap& known,
                                std::optional<MultiVector<T>>& room) {
        if (!own) return Elements<const T>();
        room = known.copy_with_ghosts<T>(*own);
        return Elements<const T>(room ? *room : *own);
    };
    const ScaleEntries<T> pass{RowTeams<T>::of(A), with_ghosts(left, A.known_rows, of_rows),
                               with_ghosts(right, A.known_columns, of_columns)};
    for_each(A.pattern->device(), pass.threads(), pass);
}

KRYLITH_INSTANTIATE_CLASS(Scaling);

}  // namespace krylith::detail
