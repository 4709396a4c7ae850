// Krylith's own factorization on the host. It does not pivot, so its structure is known before and
// all threads can work on it. MUMPS takes over where that is not stable.

#include "solvers/direct/factorizer.hpp"

#include <krylith/algebra.hpp>
#include <krylith/interruption.hpp>

#include "formats/ordering/metis.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/direct/fronts/factors.hpp"

namespace krylith::detail {
namespace {

struct OrderedTree {
    AssemblyTree tree;
    const char* ordering;
};

/// Moves each row with a weak pivot behind its partner, by the rule that `dissect` has.
std::vector<int> behind_partners(const Neighbours& graph, const std::vector<int>& partners,
                                 std::vector<int> order) {
    if (partners.empty()) return order;
    const bool follows_all =
        are_few_constraints(graph.order() - std::ranges::count(partners, 0), graph.order());
    std::vector<Index> keys(order.size());
    for (int k = 0; k < graph.order(); ++k) keys[order[k]] = 2 * Index{k};
    for (int row = 0; row < graph.order(); ++row) {
        for (int k = graph.offsets[row]; partners[row] != 0 && k < graph.offsets[row + 1]; ++k) {
            const int other = graph.columns[k];
            if ((follows_all ? partners[other] == 0 : other == partners[row] - 1) &&
                !graph.is_hub(other))
                keys[row] = std::max(keys[row], keys[other] + 1);
        }
    }
    std::ranges::stable_sort(order, {}, [&](int row) { return keys[row]; });
    return order;
}

/// Minimum degree is the quicker to find, and a dissection pays where the factors are dear.
/// `weight` turns the flops of a real Cholesky factor into this matrix's.
std::optional<OrderedTree> best_tree(const FactorRequest& request, const Pattern& pattern,
                                     double weight, double most_numbers) {
    Neighbours graph(pattern);
    std::optional<OrderedTree> best;
    const auto consider = [&](const std::vector<int>& order, const char* name) {
        Interruption::poll_active();
        std::optional<AssemblyTree> tree =
            AssemblyTree::of(graph, behind_partners(graph, request.partners, order), most_numbers);
        if (tree && (!best || tree->fill.flops < best->tree.fill.flops))
            best = {std::move(*tree), name};
    };
    // Our dissection is the work of several runs of METIS, but all threads or a GPU share it.
    const int threads = host_threads();
    const bool shares_out = threads >= 8 || pattern.device().is_cuda();
    const double of_metis =
        seconds_on_host(work_of_metis(graph.order(), static_cast<double>(graph.columns.size())));
    const auto is_dear = [&](double flops) {
        return seconds_on_host({.dense_flops = weight * flops}) >
               3 * std::min(threads, 4) * of_metis;
    };
    if constexpr (built_with_eigen) {
        // The guess is for a dissection. Where that is dear, minimum degree takes about four times
        // the flops.
        if (!is_dear(4 * guess_fill(graph).flops))
            consider(minimum_degree_order(graph), "minimum degree");
        if (best && !is_dear(best->tree.fill.flops)) return best;
    }
    if (const auto places = shares_out ? std::nullopt : places_by_metis(graph)) {
        consider(inverse_of(*places), "METIS");
    } else {
        consider(dissect(pattern, kernels::Array<int>(pattern.device())).order,
                 "nested dissection");
    }
    return best;
}

template <Scalar T>
class FrontalFactorizer final : public Factorizer<T> {
public:
    FrontalFactorizer(FactorForm form, OrderedTree ordered, Device device)
        : form_(form),
          ordering_(ordered.ordering),
          device_(std::move(device)),
          factors_(std::move(ordered.tree), form) {}

    bool factorize(const Csr<T>& A) override {
        const bool has_pivots = eliminate(A);
        negative_ =
            std::ranges::count_if(factors_.pivots, [](auto d) { return kernels::real(d) < 0; });
        if (has_pivots && factors_.is_hermitian) raise_last_pivots();
        growth_ = has_pivots && !is_stable() ? factors_.largest_term() : 1;
        return has_pivots && (form_ != FactorForm::definite || negative_ == 0);
    }
    /// Only a definite matrix is sure not to grow.
    bool is_stable() const override {
        return factors_.is_hermitian && (negative_ == 0 || negative_ == rows());
    }
    double growth() const override { return growth_; }

    PivotSummary pivots() const override {
        PivotSummary found = summary_of_pivots<T>(
            {reinterpret_cast<const T*>(factors_.pivots.data()), factors_.pivots.size()});
        if (factors_.is_hermitian) found.negative = negative_;
        return found;
    }

    void solve(const View<const T>& b, const View<T>& x, bool transposed) override {
        if (!device_.is_cuda()) {
            solves_.solve(b.data(), b.col_stride(), x.data(), x.col_stride(), b.cols(), transposed);
            return;
        }
        staged_.resize(rows() * b.cols());
        krylith::download(b, staged_.data(), rows());
        solves_.solve(staged_.data(), rows(), staged_.data(), rows(), b.cols(), transposed);
        krylith::upload(staged_.data(), rows(), x);
    }

    std::string describe() const override {
        return text("Krylith on the host, without pivoting, ordered by ", ordering_, ", with ",
                    static_cast<Index>(factors_.sides * factors_.tree.fill.entries),
                    " entries in the factors");
    }
    std::size_t device_bytes() const override {
        return device_.is_cuda() ? 0 : factors_.numbers.bytes();
    }

private:
    Index rows() const { return std::ssize(factors_.tree.places); }

    /// The last pivot of a floating body is the sum of its rows' rounding errors. Where those
    /// cancel by chance, x would get a huge part in the null space.
    void raise_last_pivots() {
        const AssemblyTree& tree = factors_.tree;
        const auto floor_for = [](double rows) {
            // Under a pivot that is less than the noise, old factors feed the null space in each
            // iteration. But a solve in single precision ends by its backward error, to which a
            // raised pivot adds.
            const double most = std::same_as<Real<T>, float> ? 12 : 4 * std::sqrt(rows);
            // Below the first bound, the matrix is singular in its precision, raised or not.
            return std::numeric_limits<Real<T>>::epsilon() * std::min(rows / 4, most);
        };
        std::vector<std::pair<int, int>> bodies;
        for (const Front& root : tree.fronts) {
            if (root.parent >= 0) continue;
            const int first = tree.fronts[root.first_below].first,
                      last = root.first + root.pivots - 1;
            if (kernels::magnitude(factors_.pivots[last]) < floor_for(last + 1 - first))
                bodies.emplace_back(first, last);
        }
        if (bodies.empty()) return;

        // A pivot's mode is 1 in its own row. Only the rows that it moves count as the body.
        const std::vector<int> order = inverse_of(tree.places);
        std::vector<T> loads(rows()), modes(rows());
        for (const auto& [first, last] : bodies)
            loads[order[last]] = kernels::real(factors_.pivots[last]);
        solves_.solve(loads.data(), rows(), modes.data(), rows(), 1, false);
        for (const auto& [first, last] : bodies) {
            double moved = 0;
            for (int k = first; k <= last; ++k) moved += std::norm(modes[order[k]]);
            const double least = floor_for(std::min<double>(moved, last + 1 - first));
            auto& pivot = factors_.pivots[last];
            if (kernels::magnitude(pivot) < least)
                pivot = static_cast<Real<T>>(std::copysign(least, kernels::real(pivot)));
        }
    }

    bool eliminate(const Csr<T>& A) {
        const PatternView pattern = A.pattern->view();
        if (!device_.is_cuda())
            return factors_.eliminate(pattern.offsets, pattern.columns, A.values.data());
        std::vector<Index> offsets = A.pattern->offsets.to_host(),
                           columns = A.pattern->columns.to_host();
        return factors_.eliminate({offsets.data(), true}, {columns.data(), true},
                                  A.values.to_host().data());
    }

    FactorForm form_;
    const char* ordering_;
    Device device_;
    FrontalFactors<T> factors_;
    FrontalSolves<T> solves_{factors_};
    Index negative_ = 0;
    double growth_ = 1;
    std::vector<T> staged_;
};

}  // namespace

template <Scalar T>
std::unique_ptr<Factorizer<T>> make_frontal_factorizer(const FactorRequest& request,
                                                       const Csr<T>& A) {
    if (!Neighbours::can_hold(A.pattern->rows, A.pattern->entries())) return nullptr;
    const double sides = request.form == FactorForm::general ? 2 : 1, number = sides * sizeof(T);
    std::optional<OrderedTree> best =
        best_tree(request, *A.pattern, sides * (is_complex<T> ? 4 : 1),
                  built_with_mumps ? request.max_bytes / number : HUGE_VAL);
    if (!best) return nullptr;
    const AssemblyTree& tree = best->tree;
    const double bytes = number * (static_cast<double>(tree.factor_numbers) + tree.update_numbers) +
                         3.0 * sizeof(int) * static_cast<double>(tree.border_places.size());
    if (built_with_mumps && bytes > request.max_bytes) return nullptr;
    require_room(request, bytes, "on the host");
    return std::make_unique<FrontalFactorizer<T>>(request.form, std::move(*best),
                                                  A.pattern->device());
}

#define KRYLITH_INSTANTIATE(T)                                                            \
    template std::unique_ptr<Factorizer<T>> make_frontal_factorizer(const FactorRequest&, \
                                                                    const Csr<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
