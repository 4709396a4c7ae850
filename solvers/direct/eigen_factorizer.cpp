// Eigen's SimplicialLDLT and SparseLU, on the host, for factors with short columns. MUMPS spends a
// microsecond on each of those in every solve. Neither pivots here, so the memory that they need is
// known before, as it must be: SparseLU does not survive running out.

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

/// Rows and columns are put into one order here, so that Eigen keeps it.
template <Scalar T>
class EigenFactorizer final : public Factorizer<T> {
    using Sparse = Eigen::SparseMatrix<T>;
    using Block = Eigen::Matrix<T, Eigen::Dynamic, Eigen::Dynamic>;

public:
    EigenFactorizer(FactorForm form, const Pattern& pattern, const std::vector<int>& order,
                    double entries)
        : form_(form),
          device_(pattern.device()),
          offsets_(pattern.rows + 1),
          columns_(pattern.entries()),
          places_(pattern.rows),
          entries_(entries) {
        download(device_, {offsets_.data(), pattern.offsets.data(), pattern.offsets.bytes()});
        download(device_, {columns_.data(), pattern.columns.data(), pattern.columns.bytes()});
        for (int k = 0; k < pattern.rows; ++k) places_.indices()[order[k]] = k;
        lu_.isSymmetric(true);
        lu_.setPivotThreshold(0);
    }

    bool factorize(const Csr<T>& A) override {
        const Sparse ordered = in_order(A);
        if (form_ != FactorForm::general) {
            if (!std::exchange(is_analysed_, true)) ldl_.analyzePattern(ordered);
            ldl_.factorize(ordered);
            return ldl_.info() == Eigen::Success &&
                   (form_ != FactorForm::definite || negative_pivots() == 0);
        }
        if (!std::exchange(is_analysed_, true)) lu_.analyzePattern(ordered);
        lu_.factorize(ordered);
        if (lu_.lastErrorMessage().starts_with("UNABLE")) throw std::bad_alloc();
        return lu_.info() == Eigen::Success &&
               lu_.rowsPermutation().indices() == lu_.colsPermutation().indices();
    }
    bool is_stable() const override {
        return form_ != FactorForm::general && negative_pivots() % places_.size() == 0;
    }

    PivotSummary pivots() const override {
        std::vector<T> diagonal(places_.size());
        if (form_ != FactorForm::general) {
            const auto& D = ldl_.vectorD();
            std::ranges::transform(D, diagonal.begin(), [](T pivot) { return std::real(pivot); });
        }
        // Eigen keeps U's diagonal in the columns of L.
        for (Index j = 0; form_ == FactorForm::general && j < places_.size(); ++j) {
            typename decltype(lu_)::SCMatrix::InnerIterator entry(lu_.matrixL().m_mapL, j);
            while (entry.row() != j) ++entry;
            diagonal[j] = entry.value();
        }
        PivotSummary found = summary_of_pivots<T>(diagonal);
        if (form_ != FactorForm::general) found.negative = negative_pivots();
        return found;
    }

    void solve(const View<const T>& b, const View<T>& x, bool transposed) override {
        using Strided = Eigen::OuterStride<>;
        if (!device_.is_cuda()) {
            Eigen::Map<Block, 0, Strided>(x.data(), x.rows(), x.cols(), Strided(x.col_stride())) =
                solved(Eigen::Map<const Block, 0, Strided>(b.data(), b.rows(), b.cols(),
                                                           Strided(b.col_stride())),
                       transposed);
            return;
        }
        Block on_host(b.rows(), b.cols());
        krylith::download(b, on_host.data(), b.rows());
        krylith::upload(solved(on_host, transposed).data(), x.rows(), x);
    }

    std::string describe() const override {
        return text("Eigen on the host, ordered by minimum degree, with ",
                    static_cast<Index>(entries_), " entries in the factors");
    }
    std::size_t device_bytes() const override {
        return device_.is_cuda() ? 0
                                 : static_cast<std::size_t>(entries_) * (sizeof(T) + sizeof(int));
    }

private:
    /// A NaN counts too.
    Index negative_pivots() const {
        return places_.size() - (ldl_.vectorD().real().array() > 0).count();
    }

    /// P A P^T; for L D L^H its upper triangle, from the lower one of A.
    Sparse in_order(const Csr<T>& A) const {
        std::vector<T> values(columns_.size());
        download(device_, {values.data(), A.values.data(), A.values.bytes()});
        std::vector<Eigen::Triplet<T>> entries;
        entries.reserve(values.size());
        for (int row = 0; row < places_.size(); ++row) {
            for (int k = offsets_[row]; k < offsets_[row + 1]; ++k) {
                const int i = places_.indices()[row], j = places_.indices()[columns_[k]];
                (form_ != FactorForm::general && i > j)
                    ? entries.emplace_back(j, i, Eigen::numext::conj(values[k]))
                    : entries.emplace_back(i, j, values[k]);
            }
        }
        Sparse ordered(places_.size(), places_.size());
        ordered.setFromTriplets(entries.begin(), entries.end());
        return ordered;
    }

    /// Eigen reads L once for each column. Here a few columns of each row lie side by side.
    Block solved_in_groups(const Eigen::Ref<const Block>& b) const {
        constexpr int group = 8;
        const auto& L = ldl_.matrixL().nestedExpression();
        const auto& D = ldl_.vectorD();
        Eigen::Matrix<T, Eigen::Dynamic, group, Eigen::RowMajor> y(b.rows(), group);
        Block x(b.rows(), b.cols());
        for (Index first = 0; first < b.cols(); first += group) {
            const Index count = std::min<Index>(group, b.cols() - first);
            y.setZero();
            y.leftCols(count) = places_ * b.middleCols(first, count);
            for (Index j = 0; j < L.cols(); ++j) {
                const auto known = y.row(j).eval();
                for (typename Sparse::InnerIterator entry(L, j); entry; ++entry)
                    y.row(entry.row()) -= entry.value() * known;
            }
            for (Index j = L.cols(); j-- > 0;) {
                auto sum = (y.row(j) / D[j]).eval();
                for (typename Sparse::InnerIterator entry(L, j); entry; ++entry)
                    sum -= Eigen::numext::conj(entry.value()) * y.row(entry.row());
                y.row(j) = sum;
            }
            x.middleCols(first, count) = places_.inverse() * y.leftCols(count);
        }
        return x;
    }
    Block solved(const Eigen::Ref<const Block>& b, bool transposed) {
        if (form_ != FactorForm::general && b.cols() > 2) return solved_in_groups(b);
        const Block ordered = places_ * b;
        Block x;
        if (form_ != FactorForm::general) {
            x = ldl_.solve(ordered);
        } else if (transposed) {
            x = lu_.transpose().solve(ordered);
        } else {
            x = lu_.solve(ordered);
        }
        return places_.inverse() * x;
    }

    FactorForm form_;
    Device device_;
    std::vector<int> offsets_, columns_;
    Permutation places_;
    double entries_;
    bool is_analysed_ = false;
    Eigen::SimplicialLDLT<Sparse, Eigen::Upper, Eigen::NaturalOrdering<int>> ldl_;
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
    if (!Neighbours::can_hold(A.pattern->rows, A.pattern->entries())) return nullptr;
    const Neighbours graph(*A.pattern);
    const bool is_lu = request.form == FactorForm::general;
    const double longest = built_with_mumps ? long_columns / (is_lu ? 3 : 1) : HUGE_VAL;
    // The guess may be far too high, but not for a mesh with so much fill.
    if (const Fill guess = guess_fill(graph);
        guess.flops > 3 * longest * guess.entries && A.pattern->entries() > 4 * A.pattern->rows)
        return nullptr;
    const std::vector<int> order = minimum_degree_order(graph);
    const double most_entries = std::min<double>(longest * graph.order(), INT32_MAX / 4);
    const auto [entries, flops] = count_fill(graph, order, most_entries);
    // SparseLU starts with room for 20 times the matrix, and grows by copying.
    const double given = static_cast<double>(A.pattern->entries()),
                 bytes = (sizeof(T) + sizeof(int)) *
                         (is_lu ? 40 * given + 6 * entries + 60.0 * graph.order()
                                : entries + 3 * given);
    if (!built_with_mumps) require_room(request, bytes, "on the host");
    if (entries > most_entries || flops > longest * entries || bytes > request.max_bytes)
        return nullptr;
    return std::make_unique<EigenFactorizer<T>>(request.form, *A.pattern, order,
                                                (is_lu ? 2 : 1) * entries);
}

#define KRYLITH_INSTANTIATE(T)                                                          \
    template std::unique_ptr<Factorizer<T>> make_eigen_factorizer(const FactorRequest&, \
                                                                  const Csr<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
