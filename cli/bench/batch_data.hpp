#pragma once

#include <krylith/krylith.hpp>

namespace krylith::cli {

/// Implicit time steps of convection and diffusion on a small 2-D grid, with a 9-point stencil.
/// Each system has its own wind and coefficients, and a step of 0.01 to 10 times the explicit
/// limit.
class BatchData {
public:
    BatchData(const Device& device, Index rows, Index systems);

    Index rows() const { return std::ssize(offsets_) - 1; }
    batch::Pattern pattern() const { return {rows(), offsets_, columns_}; }
    /// These two have a column for each system, and no gaps between those.
    View<const double> values() const {
        return {b_.device(), values_.data(), std::ssize(columns_), systems_};
    }
    View<const double> b() const { return {b_.device(), b_.data(), rows(), systems_}; }
    /// All systems as one.
    Matrix<double> block_diagonal() const;
    /// Column k is system k's dense matrix, column by column.
    void write_dense(MultiVector<double>& dense) const;
    /// The largest relative residual of a sample of the systems, by plain loops on the host.
    double worst_residual(const View<const double>& x) const;

private:
    void fill_system(Index system, double* own) const;

    int width_;
    std::vector<int> offsets_{0}, columns_;
    Index systems_;
    MultiVector<double> values_, b_;
};

}  // namespace krylith::cli
