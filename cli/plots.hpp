#pragma once

#include <string>
#include <vector>

#include <krylith/matrix.hpp>
#include <krylith/pictures.hpp>
#include <krylith/solver.hpp>

#include "bench/chart.hpp"
#include "cli/bench_names.hpp"

namespace krylith::cli {

void save_page(const std::string& path, const std::string& title, const detail::Page& page);

detail::Curves curves_of(const std::string& title, const Report& report);

template <Scalar T>
std::string pattern_of(const std::string& title, const Matrix<T>& A) {
    const HostCsr<T> csr = A.to_host();
    return detail::pattern_picture(title, A.cols(), csr.row_offsets, csr.col_indices);
}

}  // namespace krylith::cli
