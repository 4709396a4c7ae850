#include <krylith/kernels.hpp>

#include "bench/cusparse.hpp"
#include "cli/bench/textbook.hpp"
#include "cli/bench_names.hpp"

namespace krylith::cli {

using cuda::check;
using kernels::Array;

namespace {

class CudaBlas final : public Blas {
public:
    explicit CudaBlas(const CsrMatrix<double>& A)
        : A_(A),
          n_(static_cast<int>(A.rows())),
          samples_(A.device(), A.rows(), 2),
          spmv_(describe_csr(A), CUSPARSE_SPMV_CSR_ALG1, Op::none, samples_.column(0),
                samples_.column(1)),
          coefficients_(A.device(), gmres_restart),
          handle_(cuda::cublas(A.device())),
          stream_(cuda::stream(A.device())) {}

    void spmv(const double* x, double* y) override { spmv_(x, y); }
    double dot(const double* x, const double* y) override {
        double result = 0;
        check(KRYLITH_VENDOR(cublasDdot)(handle_, n_, x, 1, y, 1, &result), "cublasDdot");
        return result;
    }
    double nrm2(const double* x) override {
        double result = 0;
        check(KRYLITH_VENDOR(cublasDnrm2)(handle_, n_, x, 1, &result), "cublasDnrm2");
        return result;
    }
    void axpy(double alpha, const double* x, double* y) override {
        check(KRYLITH_VENDOR(cublasDaxpy)(handle_, n_, &alpha, x, 1, y, 1), "cublasDaxpy");
    }
    void scal(double alpha, double* x) override {
        check(KRYLITH_VENDOR(cublasDscal)(handle_, n_, &alpha, x, 1), "cublasDscal");
    }
    void copy(const double* x, double* y) override {
        check(KRYLITH_VENDOR(cublasDcopy)(handle_, n_, x, 1, y, 1), "cublasDcopy");
    }
    void multiply(const double* d, const double* x, double* y) override {
        check(KRYLITH_VENDOR(cublasDdgmm)(handle_, CUBLAS_SIDE_LEFT, n_, 1, x, n_, d, 1, y, n_),
              "cublasDdgmm");
    }
    void project(const View<const double>& V, const double* w, double* h) override {
        gemv(CUBLAS_OP_T, 1, V, w, 0, coefficients_.data());
        check(cudaMemcpyAsync(h, coefficients_.data(), V.cols() * sizeof(double),
                              cudaMemcpyDeviceToHost, stream_),
              "cudaMemcpyAsync");
        check(cudaStreamSynchronize(stream_), "cudaStreamSynchronize");
        projected_ = h;
    }
    void combine(double alpha, const View<const double>& V, const double* h, double* w) override {
        // Coefficients that a projection has just left on the GPU need no upload.
        if (std::exchange(projected_, nullptr) != h) {
            check(cudaMemcpyAsync(coefficients_.data(), h, V.cols() * sizeof(double),
                                  cudaMemcpyHostToDevice, stream_),
                  "cudaMemcpyAsync");
        }
        gemv(CUBLAS_OP_N, alpha, V, coefficients_.data(), 1, w);
    }

private:
    void gemv(cublasOperation_t op, double alpha, const View<const double>& V, const double* x,
              double beta, double* y) {
        check(KRYLITH_VENDOR(cublasDgemv)(handle_, op, n_, static_cast<int>(V.cols()), &alpha,
                                          V.data(), static_cast<int>(V.col_stride()), x, 1, &beta,
                                          y, 1),
              "cublasDgemv");
    }

    CsrMatrix<double> A_;
    int n_;
    MultiVector<double> samples_;
    Spmv<double> spmv_;
    Array<double> coefficients_;
    const double* projected_ = nullptr;
    cublasHandle_t handle_;
    cudaStream_t stream_;
};

struct CgScalars {
    double bb, rho, next_rho, pq, alpha, minus_alpha, beta, one;
    Index iterations;
};

struct ScalarStep {
    enum class Stage { start, alpha, beta } stage;
    CgScalars* s;

    KRYLITH_FUNCTION void operator()(Index /*only*/) const {
        if (stage == Stage::start) *s = {s->rho, s->rho, 0, 0, 0, 0, 0, 1, 0};
        if (stage == Stage::alpha) s->minus_alpha = -(s->alpha = s->rho / s->pq);
        if (stage == Stage::beta) {
            s->beta = s->next_rho / s->rho;
            s->rho = s->next_rho;
            ++s->iterations;
        }
    }
};

struct GoesOn {
    const CgScalars* s;
    Budget limit;
    KRYLITH_FUNCTION bool operator()() const {
        return s->iterations < limit.iterations && std::sqrt(s->rho / s->bb) > limit.residual;
    }
};

class GraphCg {
public:
    GraphCg(const CsrMatrix<double>& A, Budget limit)
        : A_(A),
          limit_(limit),
          work_(A.device(), A.rows(), 3),
          scalars_(A.device(), 1),
          spmv_(describe_csr(A), CUSPARSE_SPMV_CSR_ALG1, Op::none, work_.column(1),
                work_.column(2)) {
        cuda::cublas(A.device());
    }

    /// Every call must pass the same b and x.
    Budget solve(const double* b, double* x) {
        if (!graph_) graph_.emplace(A_.device(), [=, this] { queue(b, x); });
        graph_->launch();
        const CgScalars end = scalars_.read(0);
        return {end.iterations, std::sqrt(end.rho / end.bb)};
    }

private:
    void queue(const double* b, double* x) {
        const Device& device = A_.device();
        const int n = static_cast<int>(A_.rows());
        double *r = work_.column(0).data(), *p = work_.column(1).data(),
               *q = work_.column(2).data();
        CgScalars* s = scalars_.data();
        const auto blas = [&] {
            cublasHandle_t handle = cuda::cublas(device);
            check(KRYLITH_VENDOR(cublasSetPointerMode)(handle, CUBLAS_POINTER_MODE_DEVICE),
                  "cublasSetPointerMode");
            return handle;
        };
        check(KRYLITH_VENDOR(cublasDcopy)(blas(), n, b, 1, r, 1), "cublasDcopy");
        check(KRYLITH_VENDOR(cublasDcopy)(blas(), n, b, 1, p, 1), "cublasDcopy");
        check(KRYLITH_VENDOR(cublasDdot)(blas(), n, r, 1, r, 1, &s->rho), "cublasDdot");
        kernels::for_each(device, 1, ScalarStep{ScalarStep::Stage::start, s});
        kernels::repeat_while(device, GoesOn{s, limit_}, [&] {
            cuda::cusparse(device);  // Binds the handle to the stream that records the loop.
            spmv_(p, q);
            check(KRYLITH_VENDOR(cublasDdot)(blas(), n, p, 1, q, 1, &s->pq), "cublasDdot");
            kernels::for_each(device, 1, ScalarStep{ScalarStep::Stage::alpha, s});
            check(KRYLITH_VENDOR(cublasDaxpy)(blas(), n, &s->alpha, p, 1, x, 1), "cublasDaxpy");
            check(KRYLITH_VENDOR(cublasDaxpy)(blas(), n, &s->minus_alpha, q, 1, r, 1),
                  "cublasDaxpy");
            check(KRYLITH_VENDOR(cublasDdot)(blas(), n, r, 1, r, 1, &s->next_rho), "cublasDdot");
            kernels::for_each(device, 1, ScalarStep{ScalarStep::Stage::beta, s});
            check(KRYLITH_VENDOR(cublasDscal)(blas(), n, &s->beta, p, 1), "cublasDscal");
            check(KRYLITH_VENDOR(cublasDaxpy)(blas(), n, &s->one, r, 1, p, 1), "cublasDaxpy");
        });
    }

    CsrMatrix<double> A_;
    Budget limit_;
    MultiVector<double> work_;
    Array<CgScalars> scalars_;
    Spmv<double> spmv_;
    std::optional<kernels::Graph> graph_;
};

}  // namespace

std::unique_ptr<Blas> make_cuda_blas(const CsrMatrix<double>& A) {
    return std::make_unique<CudaBlas>(A);
}

TimedSolve vendor_graph_cg(const CsrMatrix<double>& A, Budget limit) {
    return [cg = std::make_shared<GraphCg>(A, limit)](const View<const double>& b,
                                                      const View<double>& x) {
        return cg->solve(b.data(), x.data());
    };
}

}  // namespace krylith::cli
