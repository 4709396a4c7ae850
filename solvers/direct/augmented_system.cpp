#include "solvers/direct/augmented_system.hpp"

#include <limits>
#include <numeric>

#include "device/total.hpp"
#include "formats/sparse/derived.hpp"
#include "solvers/config/building.hpp"
#include "solvers/krylov/survey.hpp"
#include "solvers/precond/entries.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <Scalar T>
constexpr double epsilon_of = std::numeric_limits<Real<T>>::epsilon();

template <class T>
KRYLITH_FUNCTION Real<T> power_in_range(int exponent) {
    constexpr int most = sizeof(Real<T>) == sizeof(float) ? 120 : 1000;
    return static_cast<Real<T>>(std::ldexp(1.0, exponent < -most  ? -most
                                                : exponent > most ? most
                                                                  : exponent));
}

/// Scales each own row by a power of two, and multiplies its factor by that.
template <class T>
struct EquilibrateRow {
    CsrView<T> rows;
    Elements<T> factors;

    KRYLITH_FUNCTION Unevenness operator()(Index i) const {
        double largest = 0;
        for (Index k = rows.offsets[i]; k < rows.offsets[i + 1]; ++k)
            largest = larger(largest, rough_size(rows.values[k]));
        if (!(largest > 0 && is_finite(largest))) return {};
        const Real<T> factor = power_in_range<T>(-binary_exponent(largest));
        for (Index k = rows.offsets[i]; k < rows.offsets[i + 1]; ++k)
            rows.values[k] = rows.values[k] * factor;
        factors(i) = factors(i) * factor;
        return Unevenness::of(RowProfile::of_size(1 / real(factors(i))));
    }
};

/// A row of the size 2^light gets 2^exponent, and one that is w times heavier w^2 times less.
template <class T>
struct WeighResidual {
    CsrView<T> rows;
    Elements<const T> factors;
    int exponent, light;
    Elements<T> diagonal, to_residual;

    KRYLITH_FUNCTION void operator()(Index i) const {
        const int own = binary_exponent(real(factors(i))) - 1;
        const int weight = rows.length(i) == 0 ? 0 : exponent + 2 * (own + light);
        diagonal(i) = power_in_range<T>(weight);
        to_residual(i) = static_cast<Real<T>>(times_power(real(diagonal(i)), -own));
    }
};

template <Scalar T>
CsrView<T> own_rows(const DistributedCsr<T>& entries) {
    return CsrView<T>(entries).band(entries.known_rows.first_own(), entries.range().rows());
}

template <Scalar T>
Unevenness equilibrate_rows(DistributedCsr<T>& entries, const View<T>& factors) {
    return total(entries.range(), EquilibrateRow<T>{own_rows(entries), factors});
}

}  // namespace

template <Scalar T>
AugmentedSystem<T>::AugmentedSystem(DistributedCsr<T> B, const Config& factors, bool is_wary)
    : range_(B.range()),
      domain_(B.known_columns.space()),
      space_(space_beside(range_, range_.rows() + domain_.rows())),
      rows_(range_),
      columns_(domain_),
      inverse_columns_(domain_),
      to_residual_(range_),
      work_(space_, 5),
      boosts_(range_.device()) {
    using Entries = DistributedCsr<T>;
    fill(rows_, 1);
    fill(columns_, 1);
    equilibrate_rows<T>(B, rows_);
    B = B.adjoint();
    equilibrate_rows<T>(B, columns_);
    B = B.adjoint();
    const Unevenness sizes = equilibrate_rows<T>(B, rows_);
    inverse_columns_ = detail::Entries<T>::invert_diagonal("augmented-lu", clone(columns_), false);

    // A small D keeps the pivots off it, since those would square the condition number.
    MultiVector<T> diagonal(space_);
    unevenness_ = sizes.ratio();
    const int exponent = 2 * binary_exponent(epsilon_of<T>) / 3;
    const double noise = std::ldexp(std::pow(100 * epsilon_of<T> * unevenness_, 2), -exponent);
    null_shift_ = static_cast<Real<T>>(
        is_wary ? std::clamp(noise, 1e4 * epsilon_of<T>, std::ldexp(1e-6, -exponent))
                : 256 * epsilon_of<T>);
    for_each(space_.device(), range_.rows(),
             WeighResidual<T>{own_rows(B), rows_, exponent, binary_exponent(sizes.light()),
                              upper(diagonal), to_residual_});
    const auto picking = [&](Index first, Index count) {
        std::vector<Index> picked(static_cast<std::size_t>(count));
        std::iota(picked.begin(), picked.end(), space_.first_row() + first);
        return Entries::picking(space_, picked);
    };
    const Entries corner =
        Entries::product(Entries::product(picking(0, range_.rows()).adjoint(), B),
                         picking(range_.rows(), domain_.rows()));
    const Entries corners = Entries::sum(1, corner, 1, corner.adjoint());
    const auto with_diagonal = [&] {
        return SystemMatrix<T>::make(
            Entries::sum(1, corners, 1, Derived<T>::on_diagonal(space_, diagonal)), make_sliced<T>);
    };
    matrix_ = with_diagonal();
    work_.reserve(1);
    const View<T> probe = work_.get(1), image = work_.get(1, 1);
    for (int round = 0; round < 4; ++round) {
        fill(lower(diagonal), -null_shift_);
        factors_ = build_operator<T>(with_diagonal(), factors, Inputs());
        Algebra<T>::fill_randomly(lower(probe));
        keep_null_part(probe, 4);
        const double size = norm(lower(probe))[0];
        is_rank_deficient_ = size > 1e-5;
        if (!is_rank_deficient_ || is_wary) return;

        // The shift also hides singular values that rounding does not, which a smaller one shows.
        fill(upper(probe), 0);
        matrix_.value().apply(probe, image);
        const double singular_value = norm(upper(image))[0] / size;
        keep_null_part(probe, 1);
        const double lost = size / norm(lower(probe))[0] - 1;
        double lift = std::ldexp(singular_value * singular_value, -exponent);
        if (lost > 0.1) lift = std::min(lift, lost * null_shift_);
        const double least = std::ldexp(std::pow(16 * epsilon_of<T>, 2), -exponent);
        if (!(lift > least && lift < 50 * null_shift_) || round == 3) return;
        null_shift_ = static_cast<Real<T>>(lift / 100);
    }
}

template <Scalar T>
View<T> AugmentedSystem<T>::upper(const View<T>& whole) const {
    return whole.block(0, 0, range_.rows(), whole.cols()).over(range_);
}

template <Scalar T>
View<T> AugmentedSystem<T>::lower(const View<T>& whole) const {
    return whole.block(range_.rows(), 0, domain_.rows(), whole.cols()).over(domain_);
}

template <Scalar T>
void AugmentedSystem<T>::keep_null_part(const View<T>& vector, int passes) {
    const View<T> image = work_.get(vector.cols(), 4);
    for (int pass = 0; pass < passes; ++pass) {
        fill(upper(vector), 0);
        factors().apply(vector, image);
        axpby(-null_shift_, image, 0, vector);
    }
}

template <Scalar T>
std::vector<double> AugmentedSystem<T>::solve(const View<const T>& f,
                                              const std::optional<View<const T>>& guess,
                                              double target, Watched watched) {
    const Index count = f.cols();
    AccurateResiduals<T>& accurate = *AccurateResiduals<T>::of(matrix_.value(), Op::none);
    together(space_, [&] {
        work_.reserve(count);
        if (boosts_.size() < count)
            boosts_ = Array<double>(space_.device(), std::vector<double>(count, 1));
        matrix_.value().prepare(Op::none, count);
        accurate.prepare_residual(Op::none, count);
    });
    const View<T> z = work_.get(count), rhs = work_.get(count, 1), r = work_.get(count, 2),
                  step = work_.get(count, 3);
    fill(z, 0);
    fill(rhs, 0);
    multiply_elementwise(rows_, f, upper(rhs));
    if (guess) {
        multiply_elementwise(inverse_columns_, *guess, lower(z));
        accurate.accurate_residual({rhs, z, r, space_.rows(), count, boosts_.data()});
        copy(r, rhs);
        fill(z, 0);
    }
    std::vector<double> steps(count, HUGE_VAL), least = steps;
    for (int rounds = 0, fruitless = 0; fruitless < 3 && rounds < 60; ++rounds) {
        accurate.accurate_residual({rhs, z, r, space_.rows(), count, boosts_.data()});
        factors().apply(r, step);
        // Rounding puts long null vectors into a step, which would take digits from x.
        if (is_rank_deficient_) {
            copy(z, r);
            axpby(1, step, 1, r);
            keep_null_part(r, 2);
            axpby(-1, lower(r), 1, lower(step));
        }
        axpby(1, step, 1, z);

        std::ranges::fill(steps, 0);
        const auto note = [&](const View<T>& change, const View<T>& whole) {
            const std::vector<Real<T>> moved = norm(change), sizes = norm(whole);
            for (Index j = 0; j < count; ++j) {
                if (moved[j] != 0) steps[j] = std::max<double>(steps[j], moved[j] / sizes[j]);
            }
        };
        copy(z, r);
        // In the equilibrated unknowns, and then in the caller's.
        if (watched == Watched::solution) note(lower(step), lower(r));
        const auto part = [&](const View<T>& whole) {
            return watched == Watched::solution ? lower(whole) : upper(whole);
        };
        for (const View<T>& whole : {step, r})
            multiply_elementwise(watched == Watched::solution ? columns_ : to_residual_,
                                 part(whole), part(whole));
        if (watched == Watched::image) axpby(1, f.over(range_), -1, upper(r));
        note(part(step), part(r));
        // A first step that leaves the residual at zero says nothing.
        if (rounds == 0) continue;
        bool gains = false, is_done = true;
        for (Index j = 0; j < count; ++j) {
            if (steps[j] <= target / 100) continue;
            is_done = false;
            // A step that is longer than x has removed such a null vector.
            gains = gains || steps[j] < least[j] / 2 || (steps[j] > 2 && rounds < 8);
            least[j] = std::min(least[j], steps[j]);
        }
        fruitless = is_done ? 3 : gains ? 0 : fruitless + 1;
    }
    return steps;
}

template <Scalar T>
void AugmentedSystem<T>::copy_solution(const View<T>& x) {
    multiply_elementwise(columns_, lower(work_.get(x.cols())), x);
}

template <Scalar T>
void AugmentedSystem<T>::copy_residual(const View<T>& residual) {
    multiply_elementwise(to_residual_, upper(work_.get(residual.cols())), residual);
}

template <Scalar T>
std::size_t AugmentedSystem<T>::bytes() const {
    return matrix_.value().stored_bytes() + work_.bytes() +
           2 * static_cast<std::size_t>(range_.rows() + domain_.rows()) * sizeof(T);
}

KRYLITH_INSTANTIATE_CLASS(AugmentedSystem);

}  // namespace krylith::detail
