#include "cli/bench/textbook.hpp"

#include <Eigen/SparseCore>
#include <cmath>

#include "bench/vendor.hpp"

namespace krylith::cli {
namespace {

class EigenBlas final : public Blas {
public:
    explicit EigenBlas(const CsrMatrix<double>& A) : A_(A), arrays_(A.arrays()) {}

    void spmv(const double* x, double* y) override {
        const Eigen::Map<const Eigen::SparseMatrix<double, Eigen::RowMajor>> matrix(
            A_.rows(), A_.cols(), A_.entries(), static_cast<const int*>(arrays_.row_offsets.data()),
            static_cast<const int*>(arrays_.col_indices.data()), arrays_.values.data());
        out(y).noalias() = matrix * in(x);
    }
    double dot(const double* x, const double* y) override { return in(x).dot(in(y)); }
    double nrm2(const double* x) override { return in(x).norm(); }
    void axpy(double alpha, const double* x, double* y) override { out(y) += alpha * in(x); }
    void scal(double alpha, double* x) override { out(x) *= alpha; }
    void copy(const double* x, double* y) override { out(y) = in(x); }
    void multiply(const double* d, const double* x, double* y) override {
        out(y) = in(d).cwiseProduct(in(x));
    }
    void project(const View<const double>& V, const double* w, double* h) override {
        Eigen::Map<Eigen::VectorXd>(h, V.cols()).noalias() = block(V).transpose() * in(w);
    }
    void combine(double alpha, const View<const double>& V, const double* h, double* w) override {
        out(w).noalias() += alpha * block(V) * Eigen::Map<const Eigen::VectorXd>(h, V.cols());
    }

private:
    using Block = Eigen::Map<const Eigen::MatrixXd, 0, Eigen::OuterStride<>>;
    static Block block(const View<const double>& V) {
        return {V.data(), V.rows(), V.cols(), Eigen::OuterStride<>(V.col_stride())};
    }
    Eigen::Map<const Eigen::VectorXd> in(const double* x) const { return {x, A_.rows()}; }
    Eigen::Map<Eigen::VectorXd> out(double* x) const { return {x, A_.rows()}; }

    CsrMatrix<double> A_;
    CsrArrays<double> arrays_;
};

Budget cg(Blas& blas, const View<double>& work, const double* b, double* x, Budget limit) {
    double *r = work.column(0).data(), *p = work.column(1).data(), *q = work.column(2).data();
    blas.copy(b, r);
    blas.copy(b, p);
    double rho = blas.dot(r, r);
    const double b_norm = std::sqrt(rho);
    Index k = 0;
    for (; k < limit.iterations && std::sqrt(rho) > limit.residual * b_norm; ++k) {
        blas.spmv(p, q);
        const double alpha = rho / blas.dot(p, q);
        blas.axpy(alpha, p, x);
        blas.axpy(-alpha, q, r);
        const double previous = std::exchange(rho, blas.dot(r, r));
        blas.scal(rho / previous, p);
        blas.axpy(1, r, p);
    }
    return {k, std::sqrt(rho) / b_norm};
}

/// The inverse diagonal is the last column of `work`.
Budget jacobi_cg(Blas& blas, const View<double>& work, const double* b, double* x, Budget limit) {
    double *r = work.column(0).data(), *p = work.column(1).data(), *q = work.column(2).data();
    const double* inverse_diagonal = work.column(3).data();
    blas.copy(b, r);
    blas.multiply(inverse_diagonal, r, p);
    double rho = blas.dot(r, p), r_norm = std::sqrt(blas.dot(r, r));
    const double b_norm = r_norm;
    Index k = 0;
    for (; k < limit.iterations && r_norm > limit.residual * b_norm; ++k) {
        blas.spmv(p, q);
        const double alpha = rho / blas.dot(p, q);
        blas.axpy(alpha, p, x);
        blas.axpy(-alpha, q, r);
        r_norm = std::sqrt(blas.dot(r, r));
        blas.multiply(inverse_diagonal, r, q);
        const double previous = std::exchange(rho, blas.dot(r, q));
        blas.scal(rho / previous, p);
        blas.axpy(1, q, p);
    }
    return {k, r_norm / b_norm};
}

Budget bicgstab(Blas& blas, const View<double>& work, const double* b, double* x, Budget limit) {
    double *r = work.column(0).data(), *p = work.column(1).data(), *v = work.column(2).data(),
           *t = work.column(3).data();
    blas.copy(b, r);
    blas.copy(b, p);
    double rho = blas.dot(b, r), r_norm = std::sqrt(rho);
    const double b_norm = r_norm;
    Index k = 0;
    for (; k < limit.iterations && r_norm > limit.residual * b_norm; ++k) {
        blas.spmv(p, v);
        const double alpha = rho / blas.dot(b, v);
        blas.axpy(-alpha, v, r);
        blas.spmv(r, t);
        const double omega = blas.dot(t, r) / blas.dot(t, t);
        blas.axpy(alpha, p, x);
        blas.axpy(omega, r, x);
        blas.axpy(-omega, t, r);
        r_norm = std::sqrt(blas.dot(r, r));
        const double previous = std::exchange(rho, blas.dot(b, r));
        blas.axpy(-omega, v, p);
        blas.scal(rho / previous * alpha / omega, p);
        blas.axpy(1, r, p);
    }
    return {k, r_norm / b_norm};
}

/// Classical Gram-Schmidt by gemv, applied twice, which it needs to be as stable as modified.
Budget gmres(Blas& blas, const View<double>& V, const double* b, double* x, Budget limit) {
    constexpr int m = gmres_restart;
    const double b_norm = blas.nrm2(b);
    Budget reached{0, 1};
    const auto goes_on = [&] {
        return reached.iterations < limit.iterations && reached.residual > limit.residual;
    };
    while (goes_on()) {
        double H[m][m + 1]{}, cosines[m]{}, sines[m]{}, g[m + 1]{}, again[m]{};
        blas.spmv(x, V.data());
        blas.axpy(-1, b, V.data());
        g[0] = blas.nrm2(V.data());
        blas.scal(-1 / g[0], V.data());
        int k = 0;
        for (; k < m && goes_on(); ++k) {
            double *w = V.column(k + 1).data(), *h = H[k];
            blas.spmv(V.column(k).data(), w);
            for (double* coefficients : {h, +again}) {
                blas.project(V.columns(0, k + 1), w, coefficients);
                blas.combine(-1, V.columns(0, k + 1), coefficients, w);
            }
            for (int i = 0; i <= k; ++i) h[i] += again[i];
            h[k + 1] = blas.nrm2(w);
            blas.scal(1 / h[k + 1], w);
            for (int i = 0; i < k; ++i) {
                const double upper = std::exchange(h[i], cosines[i] * h[i] + sines[i] * h[i + 1]);
                h[i + 1] = cosines[i] * h[i + 1] - sines[i] * upper;
            }
            const double pivot = std::hypot(h[k], h[k + 1]);
            cosines[k] = std::exchange(h[k], pivot) / pivot;
            sines[k] = h[k + 1] / pivot;
            g[k + 1] = -sines[k] * g[k];
            g[k] *= cosines[k];
            reached = {reached.iterations + 1, std::abs(g[k + 1]) / b_norm};
        }
        for (int i = k - 1; i >= 0; --i) {
            for (int j = i + 1; j < k; ++j) g[i] -= H[j][i] * g[j];
            g[i] /= H[i][i];
        }
        blas.combine(1, V.columns(0, k), g, x);
    }
    return reached;
}

std::unique_ptr<Blas> make_blas(const CsrMatrix<double>& A) {
    if constexpr (with_cuda) {
        if (A.device().is_cuda()) return make_cuda_blas(A);
    }
    return std::make_unique<EigenBlas>(A);
}

}  // namespace

TimedSolve textbook_loop(const std::string& method, const CsrMatrix<double>& A, Budget limit) {
    const auto loop = method == "cg"          ? cg
                      : method == "jacobi-cg" ? jacobi_cg
                      : method == "bicgstab"  ? bicgstab
                                              : gmres;
    const auto work = std::make_shared<MultiVector<double>>(
        A.device(), A.rows(), method == "gmres" ? gmres_restart + 1 : 4);
    if (method == "jacobi-cg") copy(*jacobi(A).impl().as_diagonal(), work->column(3));
    const std::shared_ptr<Blas> blas = make_blas(A);
    return [=](const View<const double>& b, const View<double>& x) {
        return loop(*blas, *work, b.data(), x.data(), limit);
    };
}

}  // namespace krylith::cli
