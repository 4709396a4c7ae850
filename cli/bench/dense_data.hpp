#pragma once

#include <krylith/tiled.hpp>

// The matrices of `bench dense` on the host, and checks that cost a product with one vector.
namespace krylith::cli {

/// What a hashed matrix is, or which part of a stored one is meant.
enum class Shape { general, symmetric, definite, unit_lower, lower, upper, lower_adjoint };

/// Column-major, without gaps.
template <Scalar T>
class HostDense {
public:
    using Vector = std::vector<std::complex<double>>;

    HostDense(Index rows, Index cols, bool pinned);

    /// With hashed values, which depend on the seed and the place alone.
    void fill(Shape shape, Index seed) const;
    void fill_with_nan() const;
    Vector times(const Vector& x, Shape part = Shape::general) const;

    Index rows() const { return rows_; }
    Index cols() const { return cols_; }
    std::size_t bytes() const { return static_cast<std::size_t>(rows_ * cols_) * sizeof(T); }
    T* data() const { return static_cast<T*>(memory_.get()); }
    View<T> view() const { return {Device::host(), data(), rows_, cols_}; }

    /// A hashed vector that this matrix can multiply.
    Vector probe() const;
    /// Equal but for ten times this many roundings of T.
    static bool agree(const Vector& a, const Vector& b, double roundings);

private:
    Index rows_, cols_;
    std::shared_ptr<void> memory_;
};

}  // namespace krylith::cli
