#pragma once

#include <krylith/cuda_libraries.hpp>
#include <krylith/formats.hpp>
#include <krylith/kernels/array.hpp>

// cuSPARSE as a careful user calls it: descriptors and buffers made once, and preprocessed.
namespace krylith::bench {

template <Scalar T>
inline constexpr cudaDataType cuda_type = std::same_as<T, float>                 ? CUDA_R_32F
                                          : std::same_as<T, double>              ? CUDA_R_64F
                                          : std::same_as<T, std::complex<float>> ? CUDA_C_32F
                                                                                 : CUDA_C_64F;

using SparseHandle = std::shared_ptr<cusparseSpMatDescr>;

template <Scalar T>
cusparseOperation_t cusparse_op(Op op) {
    if (op == Op::none) return CUSPARSE_OPERATION_NON_TRANSPOSE;
    return op == Op::adjoint && is_complex<T> ? CUSPARSE_OPERATION_CONJUGATE_TRANSPOSE
                                              : CUSPARSE_OPERATION_TRANSPOSE;
}

template <Scalar T>
SparseHandle describe_csr(const CsrMatrix<T>& A) {
    const CsrArrays<T> arrays = A.arrays();
    const cusparseIndexType_t index =
        arrays.col_indices.wide() ? CUSPARSE_INDEX_64I : CUSPARSE_INDEX_32I;
    cusparseSpMatDescr_t matrix = nullptr;
    cuda::check(KRYLITH_VENDOR(cusparseCreateCsr)(&matrix, A.rows(), A.cols(), A.entries(),
                                                  const_cast<void*>(arrays.row_offsets.data()),
                                                  const_cast<void*>(arrays.col_indices.data()),
                                                  const_cast<T*>(arrays.values.data()), index,
                                                  index, CUSPARSE_INDEX_BASE_ZERO, cuda_type<T>),
                "cusparseCreateCsr");
    return {matrix, KRYLITH_VENDOR(cusparseDestroySpMat)};
}

/// y = op(A) x, for any pair of contiguous vectors of the first pair's sizes.
template <Scalar T>
class Spmv {
public:
    Spmv(SparseHandle matrix, cusparseSpMVAlg_t algorithm, Op op, const View<const T>& x,
         const View<T>& y)
        : matrix_(std::move(matrix)),
          algorithm_(algorithm),
          op_(cusparse_op<T>(op)),
          handle_(cuda::cusparse(x.device())),
          x_(describe(x)),
          y_(describe(y)),
          buffer_(x.device()) {
        std::size_t bytes = 0;
        call(KRYLITH_VENDOR(cusparseSpMV_bufferSize), &bytes);
        buffer_ = kernels::Array<char>(x.device(), static_cast<Index>(bytes) + 1);
        if (algorithm != CUSPARSE_SPMV_SELL_ALG1)
            call(KRYLITH_VENDOR(cusparseSpMV_preprocess), buffer_.data());
    }

    void operator()(const T* x, T* y) const {
        cuda::check(KRYLITH_VENDOR(cusparseDnVecSetValues)(x_.get(), const_cast<T*>(x)),
                    "cusparseDnVecSetValues");
        cuda::check(KRYLITH_VENDOR(cusparseDnVecSetValues)(y_.get(), y), "cusparseDnVecSetValues");
        call(KRYLITH_VENDOR(cusparseSpMV), buffer_.data());
    }

private:
    static std::shared_ptr<cusparseDnVecDescr> describe(const View<const T>& v) {
        cusparseDnVecDescr_t vector = nullptr;
        cuda::check(KRYLITH_VENDOR(cusparseCreateDnVec)(&vector, v.rows(), const_cast<T*>(v.data()),
                                                        cuda_type<T>),
                    "cusparseCreateDnVec");
        return {vector, KRYLITH_VENDOR(cusparseDestroyDnVec)};
    }
    template <class Function, class Last>
    void call(Function function, Last last) const {
        alignas(16) const T one = 1, zero = 0;
        cuda::check(function(handle_, op_, &one, matrix_.get(), x_.get(), &zero, y_.get(),
                             cuda_type<T>, algorithm_, last),
                    "cuSPARSE SpMV");
    }

    SparseHandle matrix_;
    cusparseSpMVAlg_t algorithm_;
    cusparseOperation_t op_;
    cusparseHandle_t handle_;
    std::shared_ptr<cusparseDnVecDescr> x_, y_;
    kernels::Array<char> buffer_;
};

}  // namespace krylith::bench
