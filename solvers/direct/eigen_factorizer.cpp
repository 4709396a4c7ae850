// Eigen's SimplicialLLT and SparseLU, on the host.

// A namespace of its own keeps this Eigen apart from the user's, which may be another release, or
// be built for other vector instructions.
#define Eigen krylith_eigen
#define EIGEN_DONT_PARALLELIZE
#include <Eigen/OrderingMethods>
#include <Eigen/SparseCholesky>
#include <Eigen/SparseLU>

#include <krylith/algebra.hpp>

#include "formats/analysis/fill.hpp"
#include "solvers/direct/factorizer.hpp"

namespace krylith::detail {
namespace {

using Permutation = Eigen::PermutationMatrix<Eigen::Dynamic, Eigen::Dynamic, int>;

/// A diagonal pivot is taken if it is at least this share of its column's largest entry.
constexpr double diagonal_pivot_share = 0.01;
/// Pivots off the diagonal take about this many times the entries of a symmetric elimination.
constexpr double pivoting_growth = 2.5;

/// For each column, its place in a COLAMD order.
std::vector<int> places_by_colamd(int order, const std::vector<int>& offsets,
                                  const std::vector<int>& columns) {
    const std::vector<float> ones(columns.size(), 1);
    const Eigen::SparseMatrix<float> by_columns =
        Eigen::Map<const Eigen::SparseMatrix<float, Eigen::RowMajor>>(
            order, order, std::ssize(columns), offsets.data(), columns.data(), ones.data());
    Permutation permutation;
    Eigen::COLAMDOrdering<int>()(by_columns, permutation);
    return {permutation.indices().begin(), permutation.indices().end()};
}

/// Rows and columns are put into one order here, so that Eigen keeps it.
template <Scalar T>
class EigenFactorizer final : public Factorizer<T> {
    using Sparse = Eigen::SparseMatrix<T>;
    using Block = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

public:
    EigenFactorizer(const FactorRequest& request, const Csr<T>& A)
        : definite_(request.definite), device_(A.pattern->device()) {
        const Pattern& pattern = *A.pattern;
        if (!Neighbours::can_hold(pattern.rows, pattern.entries()))
            refuse(request.name, ": the matrix has ", pattern.entries(),
                   " entries; expected fewer than 2^30");
        offsets_.resize(pattern.rows + 1);
        columns_.resize(pattern.entries());
        download(device_, {offsets_.data(), pattern.offsets.data(), pattern.offsets.bytes()});
        download(device_, {columns_.data(), pattern.columns.data(), pattern.columns.bytes()});
        choose_order(request, Neighbours(pattern));
    }

    bool factorize(const Csr<T>& A) override {
        const Sparse ordered = in_order(A);
        if (is_simplicial_) {
            if (!std::exchange(is_analysed_, true)) cholesky_.analyzePattern(ordered);
            cholesky_.factorize(ordered);
            return cholesky_.info() == Eigen::Success;
        }
        if (!std::exchange(is_analysed_, true)) lu_.analyzePattern(ordered);
        lu_.factorize(ordered);
        if (lu_.lastErrorMessage().starts_with("UNABLE")) throw std::bad_alloc();
        return lu_.info() == Eigen::Success && (!definite_ || has_positive_pivots());
    }
    bool has_adjoint() const override { return true; }

    void solve(const View<const T>& b, const View<T>& x, bool adjoint) override {
        using Strided = Eigen::OuterStride<>;
        if (!device_.is_cuda()) {
            Eigen::Map<Block, 0, Strided>(x.data(), x.rows(), x.cols(), Strided(x.col_stride())) =
                solved(Eigen::Map<const Block, 0, Strided>(b.data(), b.rows(), b.cols(),
                                                           Strided(b.col_stride())),
                       adjoint);
            return;
        }
        Block on_host(b.rows(), b.cols());
        krylith::download(b, on_host.data(), b.rows());
        krylith::upload(solved(on_host, adjoint).data(), x.rows(), x);
    }

    std::string describe() const override {
        return text("Eigen on the host, with about ", static_cast<Index>(bytes_),
                    " bytes of factors");
    }
    std::size_t device_bytes() const override {
        return device_.is_cuda() ? 0 : static_cast<std::size_t>(bytes_);
    }

private:
    void choose_order(const FactorRequest& request, const Neighbours& graph) {
        const bool keeps_diagonal =
            definite_ || (request.has_strong_diagonal && graph.symmetry >= 0.5);
        const double entry_bytes =
            (sizeof(T) + sizeof(int)) * (definite_        ? 1
                                         : keeps_diagonal ? 2
                                                          : 2 * pivoting_growth);
        const double most_entries = std::min<double>(request.max_bytes / entry_bytes, INT32_MAX);
        // Where the order only serves to count, a guess that fits many times over saves its time.
        const Fill guess = keeps_diagonal ? Fill{most_entries, 0} : guess_fill(graph);
        const bool counts = 30 * guess.entries >= most_entries;
        const std::vector<int> order = counts ? minimum_degree_order(graph) : std::vector<int>();
        const auto [entries, flops] = counts ? count_fill(graph, order, most_entries) : guess;
        bytes_ = entries * entry_bytes;
        is_simplicial_ =
            definite_ && (flops < long_columns * entries || 4 * bytes_ > request.max_bytes);
        if (definite_ && !is_simplicial_) bytes_ *= 2;
        require_room(request, bytes_, "on the host");
        if (entries >= INT32_MAX)
            throw Error(Error::Kind::out_of_memory,
                        text(request.name, ": a factor would have 2^31 entries or more"));
        places_.resize(graph.order());
        if (keeps_diagonal) {
            for (int k = 0; k < graph.order(); ++k) places_.indices()[order[k]] = k;
        } else {
            std::ranges::copy(places_by_colamd(graph.order(), offsets_, columns_),
                              places_.indices().begin());
        }
        lu_.isSymmetric(keeps_diagonal);
        lu_.setPivotThreshold(static_cast<Real<T>>(definite_        ? 0
                                                   : keeps_diagonal ? diagonal_pivot_share
                                                                    : 0.1));
    }
    /// Eigen keeps U's diagonal in the columns of L.
    bool has_positive_pivots() const {
        if (lu_.rowsPermutation().indices() != lu_.colsPermutation().indices()) return false;
        const auto& lower = lu_.matrixL().m_mapL;
        for (Index j = 0; j < lower.cols(); ++j) {
            typename decltype(lu_)::SCMatrix::InnerIterator entry(lower, j);
            while (entry && entry.row() != j) ++entry;
            if (!entry || !(std::real(entry.value()) > 0)) return false;
        }
        return true;
    }

    /// P A P^T; for Cholesky its upper triangle, from the lower one of A.
    Sparse in_order(const Csr<T>& A) const {
        std::vector<T> values(columns_.size());
        download(device_, {values.data(), A.values.data(), A.values.bytes()});
        std::vector<Eigen::Triplet<T>> entries;
        entries.reserve(values.size());
        for (int row = 0; row < places_.size(); ++row) {
            for (int k = offsets_[row]; k < offsets_[row + 1]; ++k) {
                const int i = places_.indices()[row], j = places_.indices()[columns_[k]];
                if (is_simplicial_ && columns_[k] > row) break;
                (is_simplicial_ && i > j)
                    ? entries.emplace_back(j, i, Eigen::numext::conj(values[k]))
                    : entries.emplace_back(i, j, values[k]);
            }
        }
        Sparse ordered(places_.size(), places_.size());
        ordered.setFromTriplets(entries.begin(), entries.end());
        return ordered;
    }

    Block solved(const Eigen::Ref<const Block>& b, bool adjoint) {
        const Block ordered = places_ * b;
        Block x;
        if (is_simplicial_) {
            x = cholesky_.solve(ordered);
        } else if (adjoint) {
            x = lu_.adjoint().solve(ordered);
        } else {
            x = lu_.solve(ordered);
        }
        return places_.inverse() * x;
    }

    bool definite_, is_simplicial_ = false, is_analysed_ = false;
    Device device_;
    std::vector<int> offsets_, columns_;
    Permutation places_;
    double bytes_ = 0;
    Eigen::SimplicialLLT<Sparse, Eigen::Upper, Eigen::NaturalOrdering<int>> cholesky_;
    Eigen::SparseLU<Sparse, Eigen::NaturalOrdering<int>> lu_;
};

}  // namespace

// Amestoy, Davis and Duff, "An approximate minimum degree ordering algorithm", 1996.
std::vector<int> minimum_degree_order(const Neighbours& graph) {
    // Eigen's takes a row without a diagonal entry for a dense one.
    Eigen::SparseMatrix<float> pattern(graph.order(), graph.order());
    pattern.resizeNonZeros(std::ssize(graph.columns) + graph.order());
    int* next = pattern.innerIndexPtr();
    for (int row = 0; row < graph.order(); ++row) {
        const auto first = graph.columns.begin() + graph.offsets[row],
                   end = graph.columns.begin() + graph.offsets[row + 1];
        next = std::merge(first, end, &row, &row + 1, next);
        pattern.outerIndexPtr()[row + 1] = graph.offsets[row + 1] + row + 1;
    }
    pattern.coeffs().setOnes();
    Permutation order;
    Eigen::AMDOrdering<int>()(pattern.selfadjointView<Eigen::Lower>(), order);
    return {order.indices().begin(), order.indices().end()};
}

template <Scalar T>
std::unique_ptr<Factorizer<T>> make_eigen_factorizer(const FactorRequest& request,
                                                     const Csr<T>& A) {
    return std::make_unique<EigenFactorizer<T>>(request, A);
}

#define KRYLITH_INSTANTIATE(T)                                                          \
    template std::unique_ptr<Factorizer<T>> make_eigen_factorizer(const FactorRequest&, \
                                                                  const Csr<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
