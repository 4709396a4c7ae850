#pragma once

#include <krylith/matrix.hpp>

// Times a format of your own, as the program's `bench spmv` times ours. Link krylith::bench.
namespace krylith {

/// How a benchmark prints its rows: as a table, unless one of the first two is set.
struct BenchOutput {
    bool json = false, csv = false;
    /// An SVG file for a chart.
    std::string plot{};
};

struct BenchOptions {
    /// Of the matrix, in the table.
    std::string name = "A";
    /// A table for each of these counts.
    std::vector<Index> columns{1};
    Op op = Op::none;
    BenchOutput output{};
};

struct BenchRow {
    Index columns;
    std::string method;
    /// Missing for a method that does not apply or gave a wrong result, as `note` then says.
    std::optional<double> microseconds;
    std::string note;
};

/// Checks and times the products of A, of Krylith's formats, and of cuSPARSE, or of Eigen on the
/// host. Prints the table to standard output, and returns its rows. A offers its entries.
template <class T>
std::vector<BenchRow> bench_spmv(const Operator<T>& A, const BenchOptions& options = {});

/// The same for an operator that does not offer them.
template <class T>
std::vector<BenchRow> bench_spmv(const Operator<T>& A, const Matrix<T>& entries,
                                 const BenchOptions& options = {});

}  // namespace krylith
