#include "solvers/precond/smoother.hpp"

#include <algorithm>

#include <krylith/algebra.hpp>
#include <krylith/kernels.hpp>

#include "vectors/applying.hpp"
#include "vectors/blend.hpp"
#include "vectors/elementwise.hpp"

namespace krylith::detail {

using namespace kernels;

namespace {

/// The step from x = 0.
template <class T>
struct RelaxFromZero {
    Relaxation<T> relaxation;
    Elements<T> y;

    KRYLITH_FUNCTION Number<T> load(Index i, Index j) const {
        return relaxation.d[i] * relaxation.b(i, j) * relaxation.alpha;
    }
    KRYLITH_FUNCTION void store(Index i, Index j, Number<T> value) const { y(i, j) = value; }
};

template <class T>
struct Relax {
    Relaxation<T> relaxation;
    Elements<const T> product;
    Elements<T> y;

    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        relaxation.store(i, j, product(i, j), y(i, j));
    }
};

/// On S A S, with S the root of the inverse diagonal. v = (S q - alpha v_k - beta v_(k-1)) is kept
/// at its own length, and `scaled` is S v. The scalars stay on the device, so no step waits.
template <class T>
struct LanczosStep {
    Elements<const T> inverse_diagonal, q, current;
    Elements<T> next, scaled;
    Index first_row;
    /// From 0, which makes the first vector. For each v_k, `scalars` has its length and its alpha.
    int step;
    Elements<const T> curvature;
    Elements<double> scalars;
    double alpha = 0, of_q = 0, of_current = 0, of_earlier = 0;

    KRYLITH_FUNCTION bool begin(Index /*column*/) {
        if (step == 0) return true;
        const double length = scalars(step - 1, 0);
        of_q = 1 / length;
        alpha = real(curvature(0)) / length / length;
        of_current = alpha / length;
        of_earlier = step > 1 ? length / scalars(step - 2, 0) : 0;
        return true;
    }
    KRYLITH_FUNCTION double operator()(Index i, Index /*column*/) const {
        const double root = std::sqrt(real(inverse_diagonal(i)));
        Wide<T> v = static_cast<double>(scramble(first_row + i) >> 40) * 0x1p-24 - 0.5;
        if (step > 0)
            v = widen(q(i)) * (root * of_q) - widen(current(i)) * of_current -
                widen(next(i)) * of_earlier;
        next(i) = Number<T>(v);
        scaled(i) = Number<T>(v * root);
        return magnitude_squared(v);
    }
    KRYLITH_FUNCTION void finish(Index /*column*/, double squares) const {
        scalars(step, 0) = std::sqrt(squares);
        if (step > 0) scalars(step - 1, 1) = alpha;
    }
};

/// By bisection on the signs of the pivots.
double largest_of_tridiagonal(const std::vector<double>& diagonal,
                              const std::vector<double>& beside) {
    double low = *std::max_element(diagonal.begin(), diagonal.end());
    double high = low + 2 * *std::max_element(beside.begin(), beside.end());
    for (int halving = 0; halving < 30; ++halving) {
        const double middle = (low + high) / 2;
        double pivot = 1;
        for (std::size_t k = 0; k < diagonal.size() && pivot > 0; ++k)
            pivot = middle - diagonal[k] - beside[k] * beside[k] / pivot;
        (pivot > 0 ? high : low) = middle;
    }
    return high;
}

/// From the `scalars` of so many `LanczosStep`s.
double largest_ritz_value(const View<const double>& scalars, int steps) {
    const Index rows = scalars.rows();
    std::vector<double> known(2 * rows), diagonal, beside{0};
    download(scalars, known.data(), rows);
    for (int k = 0; k < steps; ++k) {
        diagonal.push_back(known[rows + k]);
        // After a vector of no length, the steps were made of rounding alone.
        if (!(known[k + 1] > 1e-5 * std::abs(diagonal.back()))) break;
        beside.push_back(known[k + 1]);
    }
    return largest_of_tridiagonal(diagonal, beside);
}

template <Scalar T>
std::optional<SystemMatrix<T>> if_it_fuses(const Operator<T>& A) {
    const auto matrix = SystemMatrix<T>::of(A);
    return matrix && matrix->fuses_relaxation() ? matrix : std::nullopt;
}

}  // namespace

template <Scalar T>
Relaxer<T>::Relaxer(Operator<T> A)
    : A_(std::move(A)), fused_(if_it_fuses(A_)), product_(Space(A_.device(), A_.rows())) {}

template <Scalar T>
void Relaxer<T>::prepare(Index columns) {
    A_.prepare(Op::none, columns);
    if (!fused_) product_.reserve(columns);
}

template <Scalar T>
void Relaxer<T>::operator()(Relaxation<T> relaxation, const View<const T>& b,
                            const View<const T>& x, const View<T>& y) {
    relaxation.b = b;
    relaxation.x = x;
    if (fused_) {
        const Applying<T> noted(A_, Op::none, x.cols());
        return fused_->relax(relaxation, x, y);
    }
    A_.apply(x, product_.get(x.cols()));
    for_each(A_.range(), x.cols(), Relax<T>{relaxation, product_.get(x.cols()), y});
}

template <Scalar T>
void Relaxer<T>::from_zero(Relaxation<T> relaxation, const View<const T>& b, const View<T>& y) {
    relaxation.b = b;
    for_each_element(y, RelaxFromZero<T>{relaxation, y});
}

template <Scalar T>
ChebyshevSteps<T>& ChebyshevSteps<T>::adjoint() {
    if (!adjoint_) {
        adjoint_ =
            std::make_unique<ChebyshevSteps>(adjoint_view(relax.matrix()), clone(scaling), ratio);
        Blending<T>::conjugate(adjoint_->scaling);
    }
    return *adjoint_;
}

template <Scalar T>
void ChebyshevSteps<T>::update(const View<const T>& new_scaling, double new_ratio) {
    copy(new_scaling, scaling);
    ratio = new_ratio;
    if (!adjoint_) return;
    adjoint_->update(new_scaling, new_ratio);
    Blending<T>::conjugate(adjoint_->scaling);
}

template <Scalar T>
void ChebyshevSteps<T>::run(const View<const T>& b, View<T> first, View<T> second, int steps,
                            bool from_zero) {
    const double centre = (1 + 1 / ratio) / 2, radius = 1 - centre;
    double rho = radius / centre, alpha = 1 / centre, momentum = 0;
    for (int step = 0; step < steps; ++step) {
        const bool has_current = !from_zero || step > 0, has_earlier = !from_zero || step > 1;
        const Relaxation<T> relaxation{{},
                                       {},
                                       numbers(scaling.data()),
                                       static_cast<Real<T>>(alpha),
                                       static_cast<Real<T>>(has_current ? 1 + momentum : 0),
                                       static_cast<Real<T>>(has_earlier ? -momentum : 0)};
        if (has_current) {
            relax(relaxation, b, first, second);
        } else {
            Relaxer<T>::from_zero(relaxation, b, second);
        }
        std::swap(first, second);
        const double next_rho = 1 / (2 * centre / radius - rho);
        momentum = next_rho * rho;
        alpha = 2 * next_rho / radius;
        rho = next_rho;
    }
}

template <Scalar T>
double ChebyshevSteps<T>::largest_eigenvalue(const Operator<T>& A,
                                             const View<const T>& inverse_diagonal, int steps,
                                             std::optional<double> enough) {
    const Space& space = A.range();
    if (space.global_rows() == 0) return 1;
    MultiVector<T> work(A.device(), A.rows(), 4), curvature(A.device(), 1);
    View<T> current = work.column(0), other = work.column(1);
    const View<T> scaled = work.column(2), q = work.column(3);
    const auto count = static_cast<int>(std::min<Index>(steps, space.global_rows()));
    MultiVector<double> scalars(A.device(), count + 1, 2);
    for (int step = 0; step <= count; ++step) {
        if (step > 0) A.apply_and_dot(scaled, q, scaled, curvature);
        reduce(space, 1,
               LanczosStep<T>{inverse_diagonal, q, current, other, scaled, space.first_row(), step,
                              curvature, scalars});
        std::swap(current, other);
        if (!enough || step == 0 || step != count / 2) continue;
        if (const double so_far = largest_ritz_value(scalars, step); so_far >= *enough)
            return so_far;
    }
    return largest_ritz_value(scalars, count);
}

KRYLITH_INSTANTIATE_CLASS(Relaxer);
KRYLITH_INSTANTIATE_CLASS(ChebyshevSteps);

}  // namespace krylith::detail
