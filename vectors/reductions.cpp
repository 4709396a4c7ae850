#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

namespace krylith::detail {

using namespace kernels;

namespace {

template <class T>
struct Dot {
    Elements<const T> x, y;
    bool conjugate;
    Elements<T> result;

    KRYLITH_FUNCTION Wide<T> operator()(Index i, Index j) const {
        return widen(conj_if(conjugate, x(i, j))) * widen(y(i, j));
    }
    KRYLITH_FUNCTION void finish(Index j, Wide<T> sum) const { result(0, j) = Number<T>(sum); }
};

/// All three norms come from one pass, whose cost is the reading of x.
struct NormSums {
    double magnitudes;
    SumOfSquares squares;
    Largest<double> largest;

    KRYLITH_FUNCTION void operator+=(const NormSums& other) {
        magnitudes += other.magnitudes;
        squares += other.squares;
        largest += other.largest;
    }
};

template <class T>
struct Norms {
    Elements<const T> x;
    Norm kind;
    Real<T>* result;

    KRYLITH_FUNCTION NormSums operator()(Index i, Index j) const {
        if (kind == Norm::two) return {0, SumOfSquares::of(x(i, j)), {}};
        const double size = magnitude(x(i, j));
        return {size, {}, {size}};
    }
    KRYLITH_FUNCTION void finish(Index j, const NormSums& sums) const {
        result[j] = static_cast<Real<T>>(kind == Norm::two   ? sums.squares.root()
                                         : kind == Norm::one ? sums.magnitudes
                                                             : sums.largest.value);
    }
};

}  // namespace

template <Scalar T>
void Reductions<T>::dot(In x, In y, bool conjugate, const View<T>& result) {
    const Space space = x.space().distribution() ? x.space() : y.space();
    const Collective checked(space, "dot", {columns_alike(x.cols())}, [&] {
        require_operand("dot", "y", y, x.device(), x.rows(), x.cols());
        require_operand("dot", "the result", result, x.device(), 1, x.cols());
        require_apart("dot", "x and the result", x, result);
        require_apart("dot", "y and the result", y, result);
    });
    reduce(space, x.cols(), Dot<T>{x, y, conjugate, result});
}

template <Scalar T>
std::vector<T> Reductions<T>::dot(In x, In y, bool conjugate) {
    const Array<T> sums(x.device(), x.cols());
    dot(x, y, conjugate, {Unchecked{}, x.device(), sums.data(), 1, x.cols(), 1, 1});
    return sums.to_host();
}

template <Scalar T>
std::vector<Real<T>> Reductions<T>::norm(In x, Norm kind) {
    const Collective checked(x.space(), "norm",
                             {columns_alike(x.cols()), {"the kind", static_cast<double>(kind)}},
                             [] {});
    const Array<Real<T>> norms(x.device(), x.cols());
    reduce(x.space(), x.cols(), Norms<T>{x, kind, norms.data()});
    return norms.to_host();
}

KRYLITH_INSTANTIATE_CLASS(Reductions);

}  // namespace krylith::detail
