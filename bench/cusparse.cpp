#include "bench/cusparse.hpp"

#include "bench/parallel.hpp"
#include "bench/vendor.hpp"

namespace krylith::bench {

using cuda::check;
using kernels::Array;

namespace {

struct Stored {
    SparseHandle handle;
    Index bytes;
};

/// Sliced ELL, built on the host. One slice as high as the matrix is plain ELL.
template <Scalar T>
Stored build_sliced_ell(const Device& device, const CsrArrays<T>& host, Index height) {
    const auto* offsets = static_cast<const int*>(host.row_offsets.data());
    const auto* columns = static_cast<const int*>(host.col_indices.data());
    const Index entries = std::ssize(host.values), slices = (host.rows + height - 1) / height;
    const auto length = [&](Index row) {
        return row < host.rows ? offsets[row + 1] - offsets[row] : 0;
    };
    std::vector<int> starts{0};
    for (Index slice = 0; slice < slices; ++slice) {
        int width = 0;
        for (Index row = slice * height; row < (slice + 1) * height; ++row)
            width = std::max(width, length(row));
        const Index end = starts.back() + width * height;
        if (end > INT32_MAX || end > std::max<Index>(4 * entries, 1 << 22))
            detail::refuse("too much padding");
        starts.push_back(static_cast<int>(end));
    }
    const auto slots = static_cast<std::size_t>(starts.back());
    const auto slot_columns = std::make_unique_for_overwrite<int[]>(slots);
    const auto slot_values = std::make_unique_for_overwrite<T[]>(slots);
    parallel_for(slices * height, [&](Index row) {
        int k = 0;
        for (Index slot = starts[row / height] + row % height; slot < starts[row / height + 1];
             slot += height, ++k) {
            slot_columns[slot] = k < length(row) ? columns[offsets[row] + k] : -1;
            slot_values[slot] = k < length(row) ? host.values[offsets[row] + k] : T{};
        }
    });

    const auto arrays = std::make_shared<std::tuple<Array<int>, Array<int>, Array<T>>>(
        Array<int>(device, starts), Array<int>(device, {slot_columns.get(), slots}),
        Array<T>(device, {slot_values.get(), slots}));
    const auto& [device_starts, device_columns, device_values] = *arrays;
    cusparseSpMatDescr_t matrix = nullptr;
    check(KRYLITH_VENDOR(cusparseCreateSlicedEll)(
              &matrix, host.rows, host.cols, entries, starts.back(), height, device_starts.data(),
              device_columns.data(), device_values.data(), CUSPARSE_INDEX_32I, CUSPARSE_INDEX_32I,
              CUSPARSE_INDEX_BASE_ZERO, cuda_type<T>),
          "cusparseCreateSlicedEll");
    return {
        {matrix,
         [arrays](cusparseSpMatDescr_t handle) {
             KRYLITH_VENDOR(cusparseDestroySpMat)
             (handle);
         }},
        static_cast<Index>(device_starts.bytes() + device_columns.bytes() + device_values.bytes())};
}

/// One SpMV for each column.
template <Scalar T>
ReadyProduct<T> by_columns(const Stored& matrix, cusparseSpMVAlg_t algorithm, Op op,
                           const View<const T>& x, const View<T>& y) {
    std::shared_ptr<Spmv<T>> spmv;
    const double seconds = wall_seconds(
        x.device(), [&] { spmv = std::make_shared<Spmv<T>>(matrix.handle, algorithm, op, x, y); });
    return {[=] {
                for (Index j = 0; j < x.cols(); ++j)
                    (*spmv)(x.data() + j * x.col_stride(), y.data() + j * y.col_stride());
            },
            matrix.bytes,
            algorithm == CUSPARSE_SPMV_SELL_ALG1 ? std::nullopt : std::optional(seconds)};
}

template <Scalar T>
std::shared_ptr<cusparseDnMatDescr> describe_block(const View<const T>& v) {
    const bool by_rows = v.row_stride() != 1;
    cusparseDnMatDescr_t block = nullptr;
    check(KRYLITH_VENDOR(cusparseCreateDnMat)(&block, v.rows(), v.cols(),
                                              by_rows ? v.row_stride() : v.col_stride(),
                                              const_cast<T*>(v.data()), cuda_type<T>,
                                              by_rows ? CUSPARSE_ORDER_ROW : CUSPARSE_ORDER_COL),
          "cusparseCreateDnMat");
    return {block, KRYLITH_VENDOR(cusparseDestroyDnMat)};
}

template <Scalar T>
ReadyProduct<T> by_spmm(const Stored& matrix, cusparseSpMMAlg_t algorithm, Op op,
                        const View<const T>& x, const View<T>& y) {
    const auto call = [=, handle = cuda::cusparse(x.device()), from = describe_block(x),
                       to = describe_block<T>(y)](auto function, auto last) {
        alignas(16) const T one = 1, zero = 0;
        check(function(handle, cusparse_op<T>(op), CUSPARSE_OPERATION_NON_TRANSPOSE, &one,
                       matrix.handle.get(), from.get(), &zero, to.get(), cuda_type<T>, algorithm,
                       last),
              "cuSPARSE SpMM");
    };
    std::shared_ptr<Array<char>> buffer;
    const double seconds = wall_seconds(x.device(), [&] {
        std::size_t bytes = 0;
        call(KRYLITH_VENDOR(cusparseSpMM_bufferSize), &bytes);
        buffer = std::make_shared<Array<char>>(x.device(), static_cast<Index>(bytes) + 1);
        call(KRYLITH_VENDOR(cusparseSpMM_preprocess), buffer->data());
    });
    return {[=] { call(KRYLITH_VENDOR(cusparseSpMM), buffer->data()); }, matrix.bytes, seconds};
}

}  // namespace

template <Scalar T>
std::vector<Contender<T>> cusparse_contenders(const CsrArrays<T>& host, const CsrMatrix<T>& A,
                                              Op op, Index columns) {
    using X = const View<const T>&;
    using Y = const View<T>&;
    const auto csr = [A] { return Stored{describe_csr(A), static_cast<Index>(A.stored_bytes())}; };
    const std::string each = columns == 1 ? "" : " a column";
    std::vector<Contender<T>> contenders{
        {"cusparse csr alg1" + each, Role::baseline,
         [=](X x, Y y) { return by_columns(csr(), CUSPARSE_SPMV_CSR_ALG1, op, x, y); }},
        {"cusparse csr alg2" + each, Role::baseline,
         [=](X x, Y y) { return by_columns(csr(), CUSPARSE_SPMV_CSR_ALG2, op, x, y); }},
        {"cusparse sliced ell" + each, Role::baseline, [=](X x, Y y) {
             return by_columns(build_sliced_ell(A.device(), host, 32), CUSPARSE_SPMV_SELL_ALG1, op,
                               x, y);
         }}};
    if (columns == 1) {
        contenders.push_back(
            {"cusparse ell", Role::other, [=](X x, Y y) {
                 return by_columns(build_sliced_ell(A.device(), host, (host.rows + 31) / 32 * 32),
                                   CUSPARSE_SPMV_SELL_ALG1, op, x, y);
             }});
        return contenders;
    }
    const cusparseSpMMAlg_t algorithms[] = {CUSPARSE_SPMM_CSR_ALG1, CUSPARSE_SPMM_CSR_ALG2,
                                            CUSPARSE_SPMM_CSR_ALG3};
    // The third has no transposed form.
    for (int k = 0; k < (op == Op::none ? 3 : 2); ++k) {
        contenders.push_back({"cusparse spmm alg" + std::to_string(k + 1), Role::baseline,
                              [=, algorithm = algorithms[k]](X x, Y y) {
                                  return by_spmm(csr(), algorithm, op, x, y);
                              }});
    }
    contenders.push_back(on_row_major_vectors<T>({"cusparse spmm", Role::other, [=](X x, Y y) {
                                                      return by_spmm<T>(
                                                          csr(), CUSPARSE_SPMM_CSR_ALG2, op, x, y);
                                                  }}));
    return contenders;
}

#define KRYLITH_INSTANTIATE(T)                                                  \
    template std::vector<Contender<T>> cusparse_contenders(const CsrArrays<T>&, \
                                                           const CsrMatrix<T>&, Op, Index);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::bench
