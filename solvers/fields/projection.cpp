#include "solvers/fields/builders.hpp"

#include <limits>

#include <krylith/algebra.hpp>

#include "solvers/config/building.hpp"
#include "solvers/precond/directions.hpp"
#include "solvers/precond/row_units.hpp"

namespace krylith::detail {

namespace {

/// P M, where P removes the null space; for a Hermitian A it is P M P, and so Hermitian where M is.
template <Scalar T>
class Projected final : public Composite<T>, public RowUnits<T> {
public:
    Projected(const Operator<T>& inner, MultiVector<T> basis, bool on_both_sides)
        : Composite<T>(text("project, without ", basis.cols(), " null vectors"), inner.range(),
                       inner.domain()),
          inner_(this->part("inner", inner)),
          basis_(std::move(basis)),
          on_both_sides_(on_both_sides),
          work_(this->scratch(inner.range())),
          parts_(this->scratch(Space(inner.device(), basis_.cols()))) {
        Handles::inversion<T>(*this) = Handles::inversion(inner.impl());
        Handles::inversion<T>(*this).stands_for_its_part = false;
    }

    std::optional<View<const T>> row_units() const override { return RowUnits<T>::of(inner_); }

private:
    void run(Op op, const View<const T>& x, const View<T>& y) {
        const View<T> projected = work_.get(x.cols()), parts = parts_.get(x.cols());
        const bool before = on_both_sides_ || op != Op::none,
                   after = on_both_sides_ || op == Op::none;
        if (before) {
            copy(x, projected);
            Directions<T>::remove(basis_, projected, parts);
        }
        inner_.apply(before ? View<const T>(projected) : x, y, op);
        if (after) Directions<T>::remove(basis_, y, parts);
    }
    void multiply(const View<const T>& x, const View<T>& y) override { run(Op::none, x, y); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        run(Op::adjoint, x, y);
    }
    std::size_t own_bytes() const override {
        return static_cast<std::size_t>(basis_.pitch() * basis_.cols()) * sizeof(T);
    }

    Operator<T> inner_;
    MultiVector<T> basis_;
    bool on_both_sides_;
    Scratch<T>&work_, &parts_;
};

/// Projecting out what is no null vector would keep every solve from its solution.
template <Scalar T>
void require_null_vectors(const Operator<T>& A, const MultiVector<T>& basis) {
    const std::vector<double> shares = null_shares<T>(A, basis, Op::none);
    for (std::size_t k = 0; k < shares.size(); ++k) {
        if (!(shares[k] <= std::cbrt(std::numeric_limits<Real<T>>::epsilon())))
            refuse_input("null_space", "null_space: A does not map vector ", k,
                         " to zero; for vectors that it nearly does, use near_null_space");
    }
}

}  // namespace

template <Scalar T>
Operator<T> build_projection(const BuildContext<T>& at) {
    const Operator<T>& A = at.op();
    require_square("project", A.range(), A.domain());
    std::optional<MultiVector<T>> basis = directions_input<T>(at.inputs(), "null_space", A.range());
    if (!basis) fill(basis.emplace(A.range()), 1);
    require_null_vectors(A, *basis);
    if (const auto lost = Directions<T>::orthonormalise(*basis))
        refuse_input("null_space", "null_space: vector ", *lost,
                     " is zero, is not finite, or depends on those before it");
    return Operator<T>(
        std::make_shared<Projected<T>>(at.child("inner"), std::move(*basis), is_hermitian(A)));
}

#define KRYLITH_INSTANTIATE(T) template Operator<T> build_projection(const BuildContext<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
