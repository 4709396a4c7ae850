#include <krylith/batch.hpp>

#include <algorithm>

#include "device/backend.hpp"
#include "solvers/batch/factors.hpp"
#include "solvers/batch/iteration.hpp"
#include "solvers/config/kinds.hpp"

namespace krylith {
namespace detail {
namespace {

/// Up to this size, an iteration even on a dense system is quicker than LU with its dense copies
/// and its check; docs/benchmarks.md has the measurements.
constexpr Index rows_without_lu = 16;

template <class Number>
Number key_of(const Config& config, const char* key, Number usual) {
    return std::get<Number>(config.value(key).value_or(usual));
}

void require_only(const Config& node, std::initializer_list<std::string_view> served) {
    for (const KeyInfo& key : kind_named(node.kind()).keys) {
        if (key.type != KeyInfo::Type::child && node.value(key.name) &&
            std::ranges::count(served, key.name) == 0)
            refuse("batch: the key ", key.name, " does not apply to a batch");
    }
}

/// What a config means for a batch.
struct BatchPlan {
    BatchRule rule;
    bool iterates, factors;

    static BatchPlan of(const Config& config, Index rows, Index entries, double usual_rtol) {
        const Config root = as_solver(config), pc = root.child("pc");
        const std::string &method = root.kind(), &name = pc.kind();
        const bool is_chosen = method == "auto", is_lu = is_chosen && name == "lu";
        if (!is_chosen && method != "cg" && method != "bicgstab" && method != "gmres")
            refuse("batch: the method is ", method, "; expected cg, bicgstab, gmres, lu or auto");
        if (!is_lu && name != "auto" && name != "none" && name != "jacobi" &&
            name != "block-jacobi")
            refuse("batch: the preconditioner is ", name,
                   "; expected none, jacobi or block-jacobi");
        require_only(root, {"rtol", "atol", "etol", "max_iterations", is_chosen ? "" : "restart"});
        require_only(pc, {"block_size"});
        if (is_lu && rows > most_factored_rows)
            refuse("batch: lu takes up to ", most_factored_rows, " rows, and the pattern has ",
                   rows);

        const bool factors = is_chosen && rows <= most_factored_rows;
        const bool prefers_lu =
            factors && name == "auto" && rows > rows_without_lu && 2 * entries >= rows * rows;
        const Index block_size = key_of<Index>(pc, "block_size", 0);
        // Where LU waits, it is quicker than more iterations than the system has rows.
        const Index limit = key_of<Index>(
            root, "max_iterations", factors ? rows + 20 : std::min<Index>(10 * rows, 100'000));
        return {
            {method == "cg"      ? BatchMethod::cg
             : method == "gmres" ? BatchMethod::gmres
                                 : BatchMethod::bicgstab,
             key_of(root, "rtol", usual_rtol), key_of(root, "atol", 0.0),
             static_cast<int>(std::min<Index>(limit, INT32_MAX)),
             static_cast<int>(std::min(key_of<Index>(root, "restart", SolveOptions().restart),
                                       std::max<Index>(rows, 1))),
             name == "none"           ? 0
             : name != "block-jacobi" ? 1
             : block_size == 0        ? 4
                                      : static_cast<int>(block_size),
             key_of(root, "etol", -1.0),
             static_cast<int>(std::min<Index>(
                 key_of<Index>(root, "max_iterations", factors ? 3 * limit : limit), INT32_MAX))},
            !is_lu && !prefers_lu,
            factors};
    }
};

}  // namespace

template <Scalar T>
class BatchSolver {
public:
    BatchSolver(const Device& device, const batch::Pattern& pattern, const Config& config)
        : device_(device),
          entries_(BatchEntries::of(device, pattern)),
          plan_(BatchPlan::of(config, pattern.rows, pattern.col_indices.size(), default_rtol<T>)),
          plain_(device, entries_, plan_.rule),
          factors_(device) {}

    batch::Report solve(const View<const T>& values, const View<const T>& b, const View<T>& x,
                        Op op) {
        const Index systems = b.cols();
        require_operands(values, b, x);
        if (op != Op::none && !transposed_)
            transposed_.emplace(device_, entries_.transposed(), plan_.rule);
        if (systems == 0 || entries_.rows == 0) return {std::vector<batch::SystemReport>(systems)};
        if (systems > report_count_) {
            reports_ = kernels::allocate_mapped(device_, systems * sizeof(batch::SystemReport));
            report_count_ = systems;
        }
        Oriented& oriented = op == Op::none ? plain_ : *transposed_;
        auto* reports = static_cast<batch::SystemReport*>(reports_.get());
        const BatchJob<T> job{oriented.layout.view(),
                              op == Op::adjoint,
                              plan_.rule,
                              systems,
                              values,
                              b,
                              x,
                              reports,
                              stop_.get()};
        if (Interruption* interruption = Interruption::active()) interruption->watch(stop_);
        if (plan_.iterates) oriented.iteration.run(job);
        // Its fresh pages take a while, which passes beside the kernel.
        batch::Report report{std::vector<batch::SystemReport>(systems)};
        device_.synchronize();
        left_.clear();
        for (Index k = 0; plan_.factors && k < systems; ++k) {
            if (!plan_.iterates ||
                (!is_right(reports[k]) && reports[k].status != Status::non_finite))
                left_.push_back(k);
        }
        if (!left_.empty()) factors_.run(job, left_, !plan_.iterates);
        std::copy_n(reports, systems, report.systems.begin());
        report.unsolved = systems - std::ranges::count(report.systems, Status::converged,
                                                       &batch::SystemReport::status);
        if (const auto missed =
                std::ranges::count_if(report.systems, &batch::SystemReport::misses_target))
            report.warnings.push_back(text(
                missed, " of ", systems,
                " systems are ill-conditioned, and rounding allows no better x; the estimates of "
                "their errors are over the target"));
        return report;
    }

    std::string describe() const {
        const std::string lu = device_.is_cuda() ? "cuBLAS's batched LU" : "LAPACK's LU";
        if (!plan_.iterates) return lu + " of dense copies";
        constexpr const char* methods[] = {"cg", "bicgstab", "gmres"};
        const int size = plan_.rule.block_size;
        return text(methods[static_cast<int>(plan_.rule.method)],
                    size == 0   ? ""
                    : size == 1 ? " with jacobi"
                                : text(" with block-jacobi of ", size),
                    ": ", plain_.iteration.describe(),
                    plan_.factors ? "; then " + lu + " of those that are left" : "");
    }

private:
    struct Oriented {
        Oriented(const Device& device, const BatchEntries& entries, const BatchRule& rule)
            : layout(device, entries), iteration(device, layout.view(), rule) {}
        BatchLayout layout;
        BatchIteration<T> iteration;
    };

    void require_operands(const View<const T>& values, const View<const T>& b,
                          const View<T>& x) const {
        Backend::of(device_).forbid_in_graph("solve a batch");
        const auto require = [&](const char* name, const View<const T>& view, Index rows) {
            require_operand("batch", name, view, device_, rows, b.cols());
            if (view.row_stride() != 1 && view.rows() > 1 && view.cols() > 0)
                refuse("batch: the columns of ", name, " have gaps; expected a row stride of 1");
        };
        require("values", values, std::ssize(entries_.row_of));
        require("b", b, entries_.rows);
        require("x", x, entries_.rows);
        require_apart("batch", "b and x", b, x);
        require_apart("batch", "values and x", values, x);
    }

    Device device_;
    BatchEntries entries_;
    BatchPlan plan_;
    Oriented plain_;
    std::optional<Oriented> transposed_;
    BatchFactors<T> factors_;
    std::shared_ptr<void> reports_;
    std::shared_ptr<int> stop_ =
        std::static_pointer_cast<int>(kernels::allocate_mapped(device_, sizeof(int)));
    Index report_count_ = 0;
    /// The systems for LU.
    std::vector<Index> left_;
};

}  // namespace detail

namespace batch {

template <Scalar T>
Solver<T>::Solver(const Device& device, const Pattern& pattern, const Config& config)
    : impl_(std::make_shared<detail::BatchSolver<T>>(device, pattern, config)) {}

template <Scalar T>
Report Solver<T>::solve(const View<const T>& values, const View<const T>& b, const View<T>& x,
                        Op op) const {
    return impl_->solve(values, b, x, op);
}

template <Scalar T>
std::string Solver<T>::describe() const {
    return impl_->describe();
}

KRYLITH_INSTANTIATE_CLASS(Solver);

}  // namespace batch
}  // namespace krylith
