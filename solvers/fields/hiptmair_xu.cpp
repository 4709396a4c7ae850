// Hiptmair and Xu, "Nodal auxiliary space preconditioning in H(curl) and H(div) spaces", 2007, with
// a scalar problem for each component (Kolev and Vassilevski, "Parallel auxiliary space AMG for
// H(curl) problems", 2009).

#include "formats/sparse/derived.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/config/building.hpp"
#include "solvers/fields/builders.hpp"
#include "solvers/fields/corrections.hpp"

namespace krylith::detail {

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
    return Operator<T>(std::make_shared<Corrections<T>>("hiptmair-xu", A, corrections, true));
}

Effort effort_of_hiptmair_xu(const Sizes& A, const Config& config) {
    // Each of the four problems on the vertices has a seventh of the edges' rows, and is solved
    // twice.
    const Effort whole = effort_of_amg(A, config);
    return {.set_up = whole.set_up * 2,
            .step = whole.step + A.product() * 10,
            .refresh = whole.refresh * 2};
}

#define KRYLITH_INSTANTIATE(T) template Operator<T> build_hiptmair_xu(const BuildContext<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
