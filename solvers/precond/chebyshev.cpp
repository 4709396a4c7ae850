#include <krylith/algebra.hpp>

#include "formats/offered.hpp"
#include "solvers/precond/builders.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/precond/smoother.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith {
namespace detail {
namespace {

constexpr int lanczos_steps = 16;
constexpr double safety = 1.05;

template <Scalar T>
class Chebyshev final : public Composite<T> {
public:
    Chebyshev(const Operator<T>& A, DiagonalSource<T> diagonal, const ChebyshevOptions& options)
        : Composite<T>(text("chebyshev of degree ", options.degree),
                       require_square("chebyshev", A).range(), A.domain()),
          diagonal_(std::move(diagonal)),
          steps_(this->borrowed_part("A", A), scaling(A), options.ratio),
          degree_(options.degree),
          work_(this->scratch(A.range())) {
        // A matrix may be a little off Hermitian. A function is taken at the caller's word.
        this->set_hermitian(!SystemMatrix<T>::of(A));
        const Collective checked(
            A.range(), "chebyshev",
            {{"degree", static_cast<double>(options.degree)}, {"ratio", options.ratio}}, [&] {
                if (options.degree < 0 || options.degree > 1000)
                    refuse("chebyshev: degree is ", options.degree, "; expected 0 to 1000");
                if (!(options.ratio > 1))
                    refuse("chebyshev: ratio is ", options.ratio, "; expected more than 1");
            });
    }

private:
    std::size_t own_bytes() const override { return steps_.bytes(); }
    void refresh_own() override { steps_.update(scaling(steps_.relax.matrix()), steps_.ratio); }

    MultiVector<T> scaling(const Operator<T>& A) const {
        MultiVector<T> inverse = diagonal_();
        together(A.range(), [&] {
            inverse = Entries<T>::invert_diagonal("chebyshev", std::move(inverse), true);
            require_operand("chebyshev", "the diagonal", inverse.view(), A.device(), A.rows(), 1);
        });
        const double largest = ChebyshevSteps<T>::largest_eigenvalue(A, inverse, lanczos_steps);
        if (!(largest > 0) || !std::isfinite(largest)) {
            refuse("chebyshev: the largest eigenvalue is estimated as ", largest,
                   "; expected a positive definite matrix");
        }
        scale(static_cast<Real<T>>(1 / (safety * largest)), inverse);
        return inverse;
    }

    void run(ChebyshevSteps<T>& steps, const View<const T>& x, const View<T>& y) {
        const bool ends_in_first = degree_ % 2 == 1;
        const View<T> other = work_.get(x.cols());
        steps.run(x, ends_in_first ? y : other, ends_in_first ? other : y, degree_ + 1, true);
    }
    void multiply(const View<const T>& x, const View<T>& y) override { run(steps_, x, y); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        run(steps_.adjoint(), x, y);
    }
    void prepare_own(Op op, Index columns) override {
        (op == Op::none ? steps_ : steps_.adjoint()).relax.prepare(columns);
    }

    DiagonalSource<T> diagonal_;
    ChebyshevSteps<T> steps_;
    int degree_;
    Scratch<T>& work_;
};

}  // namespace

template <Scalar T>
Operator<T> make_chebyshev(const Operator<T>& A, const ChebyshevOptions& options) {
    if (const auto* offered = Offered<T>::with_diagonal(A))
        return Operator<T>(std::make_shared<Chebyshev<T>>(
            A, [offered] { return offered->diagonal(); }, options));
    // On one rank that is A's block, since a `Matrix` fuses each step into its product.
    const SystemMatrix<T> matrix = SystemMatrix<T>::of(require_square("chebyshev", A)).value();
    return transformed<T>(matrix, {}, {.regularize = true, .positive = true},
                          [=](const SystemMatrix<T>& own, const Inputs& /*inputs*/) {
                              return Operator<T>(std::make_shared<Chebyshev<T>>(
                                  own, [own] { return own.diagonal(); }, options));
                          });
}

}  // namespace detail

template <class T>
Operator<T> chebyshev(const Matrix<T>& A, const ChebyshevOptions& options) {
    return detail::make_chebyshev<T>(A, options);
}

template <class T>
Operator<T> chebyshev(const Operator<T>& A, MultiVector<T> diagonal,
                      const ChebyshevOptions& options) {
    const auto kept = std::make_shared<MultiVector<T>>(std::move(diagonal));
    return Operator<T>(std::make_shared<detail::Chebyshev<T>>(
        A, [kept] { return clone(*kept); }, options));
}

#define KRYLITH_INSTANTIATE(T)                                                                \
    template Operator<T> detail::make_chebyshev(const Operator<T>&, const ChebyshevOptions&); \
    template Operator<T> chebyshev(const Matrix<T>&, const ChebyshevOptions&);                \
    template Operator<T> chebyshev(const Operator<T>&, MultiVector<T>, const ChebyshevOptions&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
