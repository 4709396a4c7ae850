#pragma once

#include <krylith/eigen/convert.hpp>

namespace krylith::eigen {
template <Scalar T>
class Operator;
}

template <krylith::Scalar T>
struct Eigen::internal::traits<krylith::eigen::Operator<T>> : traits<SparseMatrix<T>> {};

namespace krylith::eigen {

/// An operator as the matrix type of Eigen's iterative solvers, with `Eigen::Lower | Eigen::Upper`
/// and `Eigen::IdentityPreconditioner`. Each product copies a vector to the device and one back.
template <krylith::Scalar T>
class Operator : public Eigen::EigenBase<Operator<T>> {
public:
    using Scalar = T;
    using RealScalar = Real<T>;
    using StorageIndex = int;
    enum {
        ColsAtCompileTime = Eigen::Dynamic,
        MaxColsAtCompileTime = Eigen::Dynamic,
        IsRowMajor = 0
    };

    explicit Operator(const krylith::Operator<T>& A) : A_(A) {}

    Index rows() const { return A_.rows(); }
    Index cols() const { return A_.cols(); }

    template <class X>
    Eigen::Matrix<T, Eigen::Dynamic, X::ColsAtCompileTime> operator*(
        const Eigen::MatrixBase<X>& x) const {
        MultiVector<T> y(A_.device(), rows(), x.cols());
        A_.apply(to_multivector(A_.device(), x), y);
        return to_eigen(y);
    }

private:
    krylith::Operator<T> A_;
};

}  // namespace krylith::eigen
