#include <krylith/operator.hpp>

#include <typeinfo>

#include <krylith/algebra.hpp>
#include <krylith/composite.hpp>

#include "vectors/applying.hpp"
#include "vectors/blend.hpp"

namespace krylith {

using detail::require_apart;
using detail::require_operand;

template <Scalar T>
void OperatorImpl<T>::apply_and_dot(const View<const T>& x, const View<T>& y,
                                    const View<const T>& w, const View<T>& dots) {
    apply({Op::none, 1, x, 0, y});
    dot(w, y, dots);
}

template <Scalar T>
Operator<T>::Operator(std::shared_ptr<OperatorImpl<T>> impl) : impl_(std::move(impl)) {
    if (!impl_) detail::refuse("Operator: the implementation is a null pointer");
    // Users derive from the same bases as the library, so only the mangled name tells them apart.
    const OperatorImpl<T>& own = *impl_;
    if (!std::string_view(typeid(own).name()).starts_with("N7krylith6detail"))
        detail::Handles::inversion(*impl_).calls_user = true;
}

template <Scalar T>
void Operator<T>::check_operands(const char* call, Op op, const View<const T>& x,
                                 const View<T>& y) const {
    const bool transposed = op != Op::none;
    require_operand(call, "x", x, device(), transposed ? rows() : cols(), x.cols());
    require_operand(call, "y", y, device(), transposed ? cols() : rows(), x.cols());
    require_apart(call, "x and y", x, y);
}

template <Scalar T>
void Operator<T>::prepare(Op op, Index columns) const {
    if (columns < 0) detail::refuse("prepare: columns is ", columns, "; expected 0 or more");
    if (range().global_rows() > 0 && domain().global_rows() > 0 && columns > 0)
        impl_->prepare(op, columns);
}

template <Scalar T>
void Operator<T>::apply(const View<const T>& x, const View<T>& y, Op op) const {
    apply(1, x, 0, y, op);
}

template <Scalar T>
void Operator<T>::apply(const Coefficient<T>& alpha, const View<const T>& x,
                        const Coefficient<T>& beta, const View<T>& y, Op op) const {
    const detail::Collective checked(
        range(), "apply", {detail::columns_alike(x.cols()), {"op", static_cast<double>(op)}}, [&] {
            check_operands("apply", op, x, y);
            for (const auto* coefficient : {&alpha, &beta}) {
                if (const auto& scalar = coefficient->device_scalar()) {
                    require_operand("apply", coefficient == &alpha ? "alpha" : "beta", *scalar,
                                    device(), 1, 1);
                    require_apart("apply", "a coefficient and y", *scalar, y);
                }
            }
            // A solver prepares for itself, since a whole solve needs room for one panel only.
            if (!detail::Handles::inversion(*impl_).is_solver) prepare(op, x.cols());
        });
    const Space& from = op == Op::none ? domain() : range();
    const Space& to = op == Op::none ? range() : domain();
    if (to.global_rows() == 0 || y.cols() == 0) return;
    if (from.global_rows() == 0) return detail::Blending<T>::scale_output(beta, y);
    const detail::Applying<T> noted(*this, op, x.cols());
    impl_->apply({op, alpha, x.over(from), beta, y.over(to)});
}

template <Scalar T>
void Operator<T>::apply_and_dot(const View<const T>& x, const View<T>& y, const View<const T>& w,
                                const View<T>& dots) const {
    constexpr const char* call = "apply_and_dot";
    const detail::Collective checked(range(), call, {detail::columns_alike(x.cols())}, [&] {
        check_operands(call, Op::none, x, y);
        require_operand(call, "w", w, device(), rows(), x.cols());
        require_operand(call, "dots", dots, device(), 1, x.cols());
        require_apart(call, "w and y", w, y);
        for (const View<const T>& other : {x, View<const T>(y), w}) {
            require_apart(call, "dots and a vector", dots, other);
        }
        prepare(Op::none, x.cols());
    });
    if (range().global_rows() == 0 || domain().global_rows() == 0 || x.cols() == 0) {
        fill(y, 0);
        return fill(dots, 0);
    }
    const detail::Applying<T> noted(*this, Op::none, x.cols());
    impl_->apply_and_dot(x.over(domain()), y.over(range()), w.over(range()), dots);
}

template <Scalar T>
void Operator<T>::refresh() const {
    detail::Tree::refresh(*this);
}

template <Scalar T>
std::string Operator<T>::describe() const {
    return detail::Tree::describe(*this);
}

KRYLITH_INSTANTIATE_CLASS(OperatorImpl);
KRYLITH_INSTANTIATE_CLASS(Operator);

}  // namespace krylith
