#include "solvers/config/building.hpp"

#include <numeric>

#include "solvers/auto/traits.hpp"
#include "solvers/krylov/solver_impl.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith::detail {
namespace {

template <Scalar T>
Redistribution partition_for(const Operator<T>& A, const Config& config, const Inputs& inputs) {
    const auto matrix = SystemMatrix<T>::of(A);
    if (!matrix) refuse("repartition needs the entries of a matrix, and A has only products");
    require_square("repartition", A.range(), A.domain());
    // Whatever may be taken for a node later must stay together.
    Index size = std::lcm(traits_of(A, inputs).nodes.consecutive_size(), matrix->block_size());
    for (const char* key : {"unknowns_per_node", "block_size"})
        size = std::lcm(
            size, std::max<Index>(
                      std::get<Index>(find_key_throughout(config, key).value_or(Index{1})), 1));
    return Redistribution::by_graph(matrix->csr().shape(), static_cast<int>(size));
}

std::string with_repartition(const std::string& config) {
    return to_string(Config(config).with_value("repartition", true));
}

template <Scalar T>
class Repartitioned final : public SolverImpl<T> {
public:
    Repartitioned(const Operator<T>& A, const Redistribution& redistribution, const Config& config,
                  const Inputs& inputs, bool is_outermost)
        : SolverImpl<T>(redistribution.name, A),
          warning_(redistribution.warning),
          mover_(redistribution),
          copy_(moved(SystemMatrix<T>::of(A).value())),
          vectors_(copy_.range(), 2),
          solver_(this->part(
              "inner", is_outermost
                           ? build(copy_, config, redistributed_inputs(inputs, redistribution))
                           : build_operator<T>(copy_, config,
                                               redistributed_inputs(inputs, redistribution)))),
          as_operator_(around(solver_)) {
        this->share_signals(inner());
    }

    FutureReport start(const View<const T>& b, const View<T>& x, const Request& request) override {
        {
            const Collective checked(A.range(), "solve", {columns_alike(b.cols())}, [&] {
                this->require_operands(b, x, request.op);
                vectors_.reserve(b.cols());
                for (const Op op : {Op::none, Op::adjoint}) mover_.prepare(op, b.cols());
            });
        }
        // A solver sees A's new values without a refresh, so the copy must too.
        copy_.refresh();
        const View<T> moved_b = vectors_.get(b.cols()), moved_x = vectors_.get(b.cols(), 1);
        mover_.apply(b, moved_b);
        mover_.apply(x, moved_x);
        Report report = inner().solve(moved_b, moved_x, request);
        mover_.apply(moved_x, x, Op::adjoint);
        A.device().synchronize();
        report.config = with_repartition(report.config);
        if (!warning_.empty()) report.warnings.push_back(warning_);
        return std::make_shared<std::optional<Report>>(std::move(report));
    }
    void set_tolerances(const Tolerances& tolerances) override {
        inner().set_tolerances(tolerances);
    }
    void hold_preconditioner(bool holds) override { inner().hold_preconditioner(holds); }
    std::string config() const override { return with_repartition(inner().config()); }
    std::optional<Operator<T>> preconditioner() const override {
        const std::optional<Operator<T>> own = inner().preconditioner();
        return own ? std::optional(around(*own)) : std::nullopt;
    }

    void prepare(Op op, Index columns) override { as_operator_.prepare(op, columns); }
    void apply(const Product<T>& p) override {
        copy_.refresh();
        as_operator_.apply(p.alpha, p.x, p.beta, p.y, p.op);
    }

private:
    using SolverImpl<T>::A;

    SolverImpl<T>& inner() const { return impl_of(solver_); }
    SystemMatrix<T> moved(const SystemMatrix<T>& whole) const {
        return SystemMatrix<T>::derive(
            {whole}, [whole, mover = mover_](bool /*plans*/) { return mover.moved(whole.csr()); },
            Format::automatic);
    }
    Operator<T> around(const Operator<T>& op) const {
        return adjoint_view<T>(mover_) * op * Operator<T>(mover_);
    }
    std::size_t own_bytes() const override {
        return copy_.stored_bytes() + mover_.stored_bytes() + vectors_.bytes();
    }

    std::string warning_;
    Mover<T> mover_;
    SystemMatrix<T> copy_;
    Scratch<T> vectors_;
    Operator<T> solver_, as_operator_;
};

}  // namespace

template <Scalar T>
Solver<T> build_repartitioned(const Operator<T>& A, const Config& config, const Inputs& inputs,
                              bool is_outermost) {
    require_buildable(A, config, inputs);
    std::shared_ptr<SolverImpl<T>> solver;
    together(A.range(), [&] {
        solver = std::make_shared<Repartitioned<T>>(A, partition_for(A, config, inputs),
                                                    config.with_value("repartition", false), inputs,
                                                    is_outermost);
    });
    return Solver<T>(solver);
}

template <Scalar T>
Operator<T> build_on_new_partition(const BuildContext<T>& at) {
    if (!at.op().range().distribution()) return at.child("inner");
    const Redistribution redistribution = partition_for(at.op(), at.config(), at.inputs());
    return transformed<T>(rows_of(at), at.inputs(), {.redistribution = redistribution},
                          [&](const SystemMatrix<T>& moved, const Inputs& inputs) {
                              return build_operator<T>(moved, at.config().child("inner"), inputs);
                          });
}

#define KRYLITH_INSTANTIATE(T)                                                               \
    template Solver<T> build_repartitioned(const Operator<T>&, const Config&, const Inputs&, \
                                           bool);                                            \
    template Operator<T> build_on_new_partition(const BuildContext<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
