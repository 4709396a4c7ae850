#pragma once

#include <functional>
#include <memory>
#include <string>

#include <krylith/formats.hpp>

// The loops that users write today: one library call for each vector operation, and the scalars on
// the host.
namespace krylith::cli {

/// Calls on vectors of the matrix's order, in the device's memory: cuSPARSE and cuBLAS, or Eigen.
class Blas {
public:
    virtual ~Blas() = default;
    virtual void spmv(const double* x, double* y) = 0;
    virtual double dot(const double* x, const double* y) = 0;
    virtual double nrm2(const double* x) = 0;
    virtual void axpy(double alpha, const double* x, double* y) = 0;
    virtual void scal(double alpha, double* x) = 0;
    virtual void copy(const double* x, double* y) = 0;
    /// y = d x, element by element
    virtual void multiply(const double* d, const double* x, double* y) = 0;
    /// h = V^T w, with h on the host.
    virtual void project(const View<const double>& V, const double* w, double* h) = 0;
    /// w += alpha V h, with h on the host.
    virtual void combine(double alpha, const View<const double>& V, const double* h, double* w) = 0;
};

std::unique_ptr<Blas> make_cuda_blas(const CsrMatrix<double>& A);

/// How far a timed solve goes, and then how far it says that it came.
struct Budget {
    Index iterations;
    /// |b - Ax| / |b|
    double residual;
};

/// Solves from x = 0, which the caller has set, with work vectors made beforehand.
using TimedSolve = std::function<Budget(const View<const double>& b, const View<double>& x)>;

inline constexpr int gmres_restart = 30;

/// `method` is cg, jacobi-cg, bicgstab or gmres.
TimedSolve textbook_loop(const std::string& method, const CsrMatrix<double>& A, Budget limit);

/// CG from the same vendor calls, with its scalars on the GPU, in a graph.
TimedSolve vendor_graph_cg(const CsrMatrix<double>& A, Budget limit);

}  // namespace krylith::cli
