#include "solvers/precond/row_scaling.hpp"

#include <krylith/algebra.hpp>

#include "device/total.hpp"
#include "solvers/krylov/survey.hpp"
#include "vectors/residual.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct ProfileFromImages {
    Elements<const T> images;
    Index count;
    RowProfile* profiles;

    KRYLITH_FUNCTION void operator()(Index i) const {
        double largest = 0;
        for (Index j = 0; j < count; ++j) largest = std::fmax(largest, magnitude(images(i, j)));
        profiles[i] = RowProfile::of_size(2 * largest);
    }
};

struct UnevennessOfRow {
    const RowProfile* profiles;
    KRYLITH_FUNCTION Unevenness operator()(Index i) const { return Unevenness::of(profiles[i]); }
};

struct HeavyWithoutDiagonal {
    const RowProfile* profiles;
    int light;

    KRYLITH_FUNCTION Index operator()(Index i) const {
        return profiles[i].largest > light + 5 && profiles[i].diagonal == INT8_MIN ? 1 : 0;
    }
};

/// Random products give a row's size only roughly, so all light rows get the same.
template <class T>
struct InvertRowSize {
    const RowProfile* profiles;
    int light;
    Elements<T> scaling;

    KRYLITH_FUNCTION void operator()(Index i) const {
        constexpr int most = sizeof(Real<T>) == sizeof(float) ? 120 : 1000;
        const RowProfile row = profiles[i];
        const int size = row.is_empty() || row.largest <= light + 5 ? light : row.own_size();
        scaling(i) = static_cast<Real<T>>(std::ldexp(1.0, size > most    ? -most
                                                          : size < -most ? most
                                                                         : -size));
    }
};

}  // namespace

template <Scalar T>
std::optional<MultiVector<T>> scaling_for_heavy_rows(const Operator<T>& A) {
    constexpr Index probes = 3;
    const Array<RowProfile> profiles(A.device(), A.rows());
    MultiVector<T> x(A.domain()), images(A.range(), probes);
    if (AccurateResiduals<T>* accurate = AccurateResiduals<T>::of(A, Op::none)) {
        const Array<double> boost(A.device(), std::vector<double>{1});
        A.prepare(Op::none, 1);
        accurate->prepare_residual(Op::none, 1);
        accurate->accurate_residual(
            {x, x, images, A.rows(), 1, boost.data(), profiles.data(), true});
    } else {
        MultiVector<T> random(A.domain(), probes);
        Algebra<T>::fill_randomly(random);
        for (Index j = 0; j < probes; ++j) A.apply(random.column(j), images.column(j));
        for_each(A.device(), A.rows(), ProfileFromImages<T>{images, probes, profiles.data()});
    }
    const Unevenness sizes = total(A.range(), UnevennessOfRow{profiles.data()});
    if (!(sizes.ratio() > (std::same_as<Real<T>, float> ? 0x1p12 : 0x1p20))) return std::nullopt;
    const int light = binary_exponent(sizes.light());
    // The scaling acts on the unknowns, and a row says nothing about one that it does not hold.
    if (AccurateResiduals<T>::of(A, Op::none) != nullptr &&
        total(A.range(), HeavyWithoutDiagonal{profiles.data(), light}) > 0)
        return std::nullopt;
    for_each(A.device(), A.rows(), InvertRowSize<T>{profiles.data(), light, x});
    return x;
}

#define KRYLITH_INSTANTIATE(T) \
    template std::optional<MultiVector<T>> scaling_for_heavy_rows(const Operator<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
