#pragma once

#include <krylith/composite.hpp>

#include "formats/system_matrix.hpp"

namespace krylith::detail {

/// An operator of the user's, together with what it has offered of its entries. It lives as long
/// as what is built on it, so each new set-up asks anew.
template <Scalar T>
class Offered final : public Composite<T> {
public:
    /// A itself, if it offers nothing.
    static Operator<T> around(const Operator<T>& A);
    /// Null unless A was made by `around`, and has no more than a diagonal.
    static const Offered* with_diagonal(const Operator<T>& A);

    Offered(const Operator<T>& A, OfferedEntries<T> first);

    /// A copy, whose `refresh()` asks the user's operator again.
    const std::optional<SystemMatrix<T>>& matrix() const { return matrix_; }
    MultiVector<T> diagonal() const;

    void prepare(Op op, Index columns) override { this->prepare_parts(op, columns); }
    void apply(const Product<T>& p) override { A_.apply(p.alpha, p.x, p.beta, p.y, p.op); }
    void apply_and_dot(const View<const T>& x, const View<T>& y, const View<const T>& w,
                       const View<T>& dots) override {
        A_.apply_and_dot(x, y, w, dots);
    }

private:
    void refresh_own() override {
        if (matrix_) matrix_->refresh();
    }
    std::size_t own_bytes() const override { return matrix_ ? matrix_->stored_bytes() : 0; }

    Operator<T> A_;
    std::optional<SystemMatrix<T>> matrix_;
};

}  // namespace krylith::detail
