#include <krylith/bench.hpp>

#include <krylith/eigen/convert.hpp>

#include "bench/products.hpp"

namespace krylith {

template <class T>
std::vector<BenchRow> bench_spmv(const Operator<T>& A, const Matrix<T>& entries,
                                 const BenchOptions& options) {
    if (A.range().distribution())
        detail::refuse("bench_spmv: A is distributed; expected one process");
    if (entries.rows() != A.rows() || entries.cols() != A.cols())
        detail::refuse("bench_spmv: the entries are ", entries.rows(), " x ", entries.cols(),
                       "; expected ", A.rows(), " x ", A.cols());
    for (const Index columns : options.columns) {
        if (columns < 1)
            detail::refuse("bench_spmv: columns has ", columns, "; expected 1 or more");
    }
    const bench::HostMatrix<T> host = to_eigen(entries);
    bench::Results results(options.output, A.device());
    std::vector<BenchRow> rows;
    for (const Index columns : options.columns) {
        bench::ProductBench<T>({options.name, {columns}, options.op}, A.device(), results)
            .run_sparse(host, Format::automatic, A);
        for (const bench::Result& own : std::span(results.all()).subspan(rows.size()))
            rows.push_back({columns, own.method,
                            own.timing ? std::optional(own.timing->microseconds) : std::nullopt,
                            own.note});
    }
    results.print(options.op == Op::none ? "Products" : "Transposed products");
    return rows;
}

template <class T>
std::vector<BenchRow> bench_spmv(const Operator<T>& A, const BenchOptions& options) {
    const OfferedEntries<T> offer = A.impl().offer_entries();
    const auto* offered = std::get_if<Operator<T>>(&offer);
    const auto entries = detail::as_matrix(offered != nullptr ? *offered : A);
    if (!entries)
        detail::refuse(
            "bench_spmv: A offers no entries; give it offer_entries, or pass a Matrix too");
    return bench_spmv(A, *entries, options);
}

#define KRYLITH_INSTANTIATE(T)                                                          \
    template std::vector<BenchRow> bench_spmv(const Operator<T>&, const BenchOptions&); \
    template std::vector<BenchRow> bench_spmv(const Operator<T>&, const Matrix<T>&,     \
                                              const BenchOptions&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
