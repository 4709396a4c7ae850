#include "cli/bench/batch_data.hpp"

#include <cmath>

#include <krylith/kernels/array.hpp>
#include <krylith/kernels/number.hpp>
#include <krylith/kernels/runtime.hpp>

#include "bench/parallel.hpp"

namespace krylith::cli {
namespace {

/// In [0, 1).
double share_for(Index number) {
    return static_cast<double>(kernels::scramble(number) >> 11) * 0x1p-53;
}

int width_for(Index rows) {
    auto height = static_cast<Index>(std::sqrt(rows));
    while (rows % height != 0) --height;
    return static_cast<int>(rows / height);
}

}  // namespace

BatchData::BatchData(const Device& device, Index rows, Index systems)
    : width_(width_for(rows)), systems_(systems), values_(device, 0), b_(device, rows * systems) {
    for (int row = 0; row < rows; ++row) {
        for (int k = 0; k < 9; ++k) {
            const int across = row % width_ + k % 3 - 1,
                      column = (row / width_ + k / 3 - 1) * width_ + across;
            if (across >= 0 && across < width_ && column >= 0 && column < rows)
                columns_.push_back(column);
        }
        offsets_.push_back(static_cast<int>(columns_.size()));
    }
    const Index entries = std::ssize(columns_),
                together = std::max<Index>((Index{1} << 25) / entries, 1);
    values_ = MultiVector<double>(device, entries * systems);
    std::vector<double> host(std::min(together, systems) * entries);
    for (Index first = 0; first < systems; first += together) {
        const Index count = std::min(together, systems - first);
        bench::parallel_chunks(count * entries, [&](Index begin, Index end) {
            for (Index k = detail::ceil_div(begin, entries); k * entries < end; ++k)
                fill_system(first + k, host.data() + k * entries);
        });
        upload(host.data(), count * entries, values_.block(first * entries, 0, count * entries, 1));
    }
    detail::Algebra<double>::fill_randomly(b_);
}

void BatchData::fill_system(Index system, double* own) const {
    const double step = 0.01 * std::pow(1000, share_for(-3 * system - 1));
    const double winds[] = {2 * share_for(-3 * system - 2) - 1, 2 * share_for(-3 * system - 3) - 1};
    for (int row = 0; row < rows(); ++row) {
        double sum = 0;
        int diagonal = 0;
        for (int k = offsets_[row]; k < offsets_[row + 1]; ++k) {
            const int column = columns_[k];
            const double diffusion =
                0.5 + share_for((system * rows() + std::min(row, column)) * 4 * width_ +
                                std::abs(row - column));
            const auto down = row / width_ - column / width_;
            const double upwind = winds[0] * (row % width_ - column % width_) + winds[1] * down;
            own[k] = column == row ? 0 : -step / 8 * (diffusion + std::max(upwind, 0.0));
            sum -= own[k];
            if (column == row) diagonal = k;
        }
        own[diagonal] = 1 + sum;
    }
}

Matrix<double> BatchData::block_diagonal() const {
    const Index entries = std::ssize(columns_), order = rows() * systems_;
    if (entries * systems_ > INT32_MAX) detail::refuse("it would need 64-bit indices");
    const auto repeated = [&](const std::vector<int>& model, Index length, Index shift,
                              Index size) {
        const auto items = std::make_unique_for_overwrite<int[]>(size);
        bench::parallel_for(size, [&](Index k) {
            items[k] = static_cast<int>(model[k % length] + k / length * shift);
        });
        return kernels::Array<int>(b_.device(), std::span<const int>(items.get(), size));
    };
    const auto offsets = repeated(offsets_, rows(), entries, order + 1),
               columns = repeated(columns_, entries, rows(), entries * systems_);
    return {b_.device(), CsrArrays<double>{order,
                                           order,
                                           {offsets.data(), offsets.size()},
                                           {columns.data(), columns.size()},
                                           std::span(values_.data(), values_.rows()),
                                           0,
                                           Memory::device}};
}

void BatchData::write_dense(MultiVector<double>& dense) const {
    std::vector<Index> places;
    for (Index row = 0; row < rows(); ++row) {
        for (int k = offsets_[row]; k < offsets_[row + 1]; ++k)
            places.push_back(columns_[k] * rows() + row);
    }
    fill(dense, 0);
    scatter(values(), RowList(dense.device(), places), dense);
}

double BatchData::worst_residual(const View<const double>& x) const {
    std::vector<double> own(columns_.size()), rhs(rows()), solved(rows());
    double worst = 0;
    for (Index system = 0; system < systems_; system += systems_ / 200 + 1) {
        fill_system(system, own.data());
        download(b().column(system), rhs.data(), rows());
        download(x.column(system), solved.data(), rows());
        double squares = 0, of_b = 0;
        for (Index row = 0; row < rows(); ++row) {
            double rest = rhs[row];
            for (int k = offsets_[row]; k < offsets_[row + 1]; ++k)
                rest -= own[k] * solved[columns_[k]];
            squares += rest * rest;
            of_b += rhs[row] * rhs[row];
        }
        if (const double residual = std::sqrt(squares / of_b);
            !(residual <= worst) && !std::isnan(worst))
            worst = residual;
    }
    return worst;
}

}  // namespace krylith::cli
