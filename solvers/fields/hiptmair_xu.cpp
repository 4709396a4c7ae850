// Hiptmair and Xu, "Nodal auxiliary space preconditioning in H(curl) and H(div) spaces", 2007, with
// a scalar problem for each component (Kolev and Vassilevski, "Parallel auxiliary space AMG for
// H(curl) problems", 2009).

#include "formats/sparse/derived.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/config/building.hpp"
#include "solvers/fields/builders.hpp"

namespace krylith::detail {
namespace {

/// Each correction works on the residual that those before it leave. They run forwards and then
/// backwards, which makes the whole Hermitian where they are.
template <Scalar T>
class Corrections final : public Composite<T> {
public:
    using Named = std::vector<std::pair<std::string, Operator<T>>>;

    Corrections(std::string name, const Operator<T>& A, const Named& corrections)
        : Composite<T>(std::move(name), A.domain(), A.range()),
          A_(this->borrowed_part("A", A)),
          residual_(this->scratch(A.range())) {
        for (const auto& [label, correction] : corrections)
            in_turn_.push_back(this->part(label, correction));
        for (std::size_t k = corrections.size() - 1; k-- > 0;)
            in_turn_.push_back(corrections[k].second);
    }

private:
    void run(Op op, const View<const T>& b, const View<T>& x) {
        const View<T> residual = residual_.get(b.cols());
        in_turn_[0].apply(b, x, op);
        for (std::size_t k = 1; k < in_turn_.size(); ++k) {
            copy(b, residual);
            A_.apply(-1, x, 1, residual, op);
            in_turn_[k].apply(1, residual, 1, x, op);
        }
    }
    void multiply(const View<const T>& x, const View<T>& y) override { run(Op::none, x, y); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        run(Op::adjoint, x, y);
    }

    Operator<T> A_;
    std::vector<Operator<T>> in_turn_;
    Scratch<T>& residual_;
};

}  // namespace

template <Scalar T>
Operator<T> build_hiptmair_xu(const BuildContext<T>& at) {
    const SystemMatrix<T> A = rows_of(at);
    const std::optional<SystemMatrix<T>> gradient = matrix_input(at, "gradient");
    const auto points = coordinates_input(at.inputs(), A.range());
    if (!gradient || !points) refuse("hiptmair-xu needs the inputs gradient and coordinates");
    if (gradient->rows() != A.rows() || gradient->cols() != points->rows()) {
        refuse_input("gradient", "hiptmair-xu: gradient is ", gradient->rows(), " x ",
                     gradient->cols(), "; expected ", A.rows(), " x ", points->rows(),
                     ": a row for each edge, and a column for each row of coordinates");
    }
    // The nodal problems have other rows than A, so the inputs do not apply to them.
    const Inputs none;
    const auto through = [&](const SystemMatrix<T>& P) {
        const SystemMatrix<T> R = Derived<T>::adjoint(P);
        return P *
               build_operator<T>(Derived<T>::product(R, Derived<T>::product(A, P)),
                                 at.config().child("nodal"), none) *
               R;
    };
    typename Corrections<T>::Named corrections{
        {"smoother", build_operator<T>(A, at.config().child("smoother"), none)},
        {"gradients", through(*gradient)}};
    for (Index axis = 0; axis < points->cols(); ++axis) {
        corrections.emplace_back(
            text("component ", "xyz"[axis]),
            through(Geometry<T>::edge_interpolation(*gradient, points->column(axis))));
    }
    return Operator<T>(std::make_shared<Corrections<T>>("hiptmair-xu", A, corrections));
}

Effort effort_of_hiptmair_xu(const Sizes& A, const Config& config) {
    // Each of the four problems on the vertices has a seventh of the edges' rows, and is solved
    // twice.
    const Effort whole = effort_of_amg(A, config);
    return {.set_up = whole.set_up * 2, .step = whole.step + A.product() * 10};
}

#define KRYLITH_INSTANTIATE(T) template Operator<T> build_hiptmair_xu(const BuildContext<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
