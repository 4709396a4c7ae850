#pragma once

#include <string>
#include <vector>

#include <krylith/matrix.hpp>
#include <krylith/pictures.hpp>
#include <krylith/solver.hpp>

namespace krylith::cli {

void save_picture(const std::string& path, const std::string& markup);
void save_page(const std::string& path, const std::string& title, const detail::Page& page);

detail::Curves curves_of(const std::string& title, const Report& report);

template <Scalar T>
std::string pattern_of(const std::string& title, const Matrix<T>& A) {
    const HostCsr<T> csr = A.to_host();
    return detail::pattern_picture(title, A.cols(), csr.row_offsets, csr.col_indices);
}

/// Ours against the best baseline.
struct BarPair {
    std::string label, baseline_name;
    double ours, baseline;
};
void plot_bars(const std::string& path, const std::string& title,
               const std::vector<BarPair>& pairs);

}  // namespace krylith::cli
