#include "solvers/precond/builders.hpp"

#include <krylith/algebra.hpp>

#include "formats/analysis/nodes.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/multigrid/adaptive.hpp"
#include "solvers/multigrid/affinity.hpp"
#include "solvers/multigrid/dense_inverse.hpp"
#include "solvers/multigrid/equilibration.hpp"
#include "solvers/multigrid/hierarchy.hpp"
#include "solvers/multigrid/unlike_fields.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/transform/inputs.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith {
namespace detail {
namespace {

template <Scalar T>
bool may_aggregate(const AmgOptions<T>& options) {
    return !options.transfer && options.coarsening != AmgCoarsening::classical;
}

/// The cycle as an operator, for a matrix that is transformed already.
template <Scalar T>
class Amg final : public Composite<T>, public Multilevel {
public:
    /// `near_null` takes the place of the options' own.
    Amg(const SystemMatrix<T>& A, const AmgOptions<T>& options,
        std::optional<MultiVector<T>> near_null, const Convection& convection)
        : Composite<T>("amg", A.range(), A.domain()),
          A_(A),
          unknowns_per_node_(options.unknowns_per_node),
          has_given_parts_(options.smoother || options.coarse),
          has_given_transfers_(options.transfer),
          has_given_modes_(near_null && near_null->cols() > 1) {
        this->borrowed_part("A", A);
        std::optional<Finest<T>> finest = read();
        auto coarsener = coarsener_for(options, std::move(near_null), convection, finest->entries);
        hierarchy_ = std::make_unique<Hierarchy<T>>(
            [&] { return finest ? std::exchange(finest, std::nullopt).value() : read(); },
            std::move(coarsener),
            LevelOptions<T>{options.smoothing_steps, options.coarsest_rows, options.cycle,
                            options.smoother, options.coarse, has_given_transfers_,
                            options.round_levels});
        adopt_levels();
    }

    std::string describe() const override { return "amg\n" + describe_levels(); }
    std::string describe_levels() const override {
        return hierarchy_->describe() + A_.handover->steps + "\n";
    }
    std::vector<std::string> warnings() const override { return hierarchy_->warnings(); }
    bool replayable() const override { return hierarchy_->replayable(); }
    Index revision() const override {
        return Composite<T>::revision() + hierarchy_->revision() + changes_;
    }

private:
    auto coarsener_for(const AmgOptions<T>& options, std::optional<MultiVector<T>> near_null,
                       const Convection& convection, const DistributedCsr<T>& csr) const {
        using enum AmgCoarsening;
        const Device& device = A_.device();
        const int unknowns = unknowns_per_node_;
        if (options.transfer) return Coarseners<T>::given(options.transfer);
        if (options.coarsening == fields)
            return Coarseners<T>::by_fields(
                device, unknowns, options.strength,
                unknowns == 1 || NodeFinder<T>::of_size(A_, unknowns).carried == 0);
        if (options.coarsening == classical || (options.coarsening == automatic && !near_null &&
                                                unknowns == 1 && convection.favours_classical(csr)))
            return Coarseners<T>::classical(device, options.strength);
        return Coarseners<T>::aggregation(
            unknowns, options.strength, std::move(near_null).value_or(MultiVector<T>(device, 0, 0)),
            Affinity<T>::may_be_needed(A_));
    }

    Finest<T> read() const {
        // Entries that were handed over have their neighbours. In a set-up they are checked too.
        const bool is_at_hand = A_.handover->entries.has_value();
        MultiVector<T> diagonal = A_.diagonal();
        if (hierarchy_ || !is_at_hand)
            together(A_.range(),
                     [&] { Entries<T>::invert_diagonal("amg", clone(diagonal), false); });
        const bool hermitian = A_.properties().is_hermitian;
        // With the user's parts, the cycle must also remember the values that they last accepted.
        return {SystemMatrix<T>::of(A_).value(),
                is_at_hand ? A_.csr() : A_.csr().with_neighbours(unknowns_per_node_),
                std::move(diagonal), hermitian, A_.handover->is_private && !has_given_parts_};
    }
    void adopt_levels() {
        this->set_hermitian(hierarchy_->is_hermitian());
        Handles::inversion<T>(*this).has_null_space = hierarchy_->has_null_space();
        Handles::inversion<T>(*this).has_old_aggregates = hierarchy_->has_old_aggregates();
        // Unsymmetric fields may have weak modes of which no row's sum and no given vector tells. A
        // single one is often just the constant.
        const auto [rows, is_hermitian] = A_.properties();
        levels_are_hermitian_ = is_hermitian;
        const bool is_scalar = unknowns_per_node_ == 1 && !has_given_modes_;
        Handles::inversion<T>(*this).misses_modes =
            !(is_hermitian || is_scalar) || !(has_given_modes_ || rows.favour_constants());
    }

    bool plan_fits() const override {
        return hierarchy_->takes_any_values() || !(has_given_parts_ || has_given_transfers_);
    }
    void refresh_own() override {
        if (!has_given_parts_) {
            together(A_.range(), [&] { hierarchy_->refresh([&] { return read(); }); });
            return adopt_levels();
        }
        // Only the user's parts can refuse values that have come as far as the levels.
        Finest<T> now = read();
        const SystemMatrix<T> own = hierarchy_->finest().value();
        Finest<T> earlier{own, own.csr().with_neighbours(unknowns_per_node_), own.diagonal(),
                          levels_are_hermitian_};
        ++changes_;
        try {
            together(A_.range(), [&] { hierarchy_->refresh([&] { return std::move(now); }); });
        } catch (const Error&) {
            hierarchy_->refresh([&] { return std::move(earlier); });
            throw;
        }
        adopt_levels();
    }

    void multiply(const View<const T>& x, const View<T>& y) override {
        hierarchy_->cycle(Op::none, x, y);
    }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        hierarchy_->cycle(Op::adjoint, x, y);
    }
    void prepare_own(Op op, Index columns) override { hierarchy_->prepare(op, columns); }
    std::size_t own_bytes() const override { return hierarchy_->bytes(); }

    SystemMatrix<T> A_;
    int unknowns_per_node_;
    bool has_given_parts_, has_given_transfers_, has_given_modes_, levels_are_hermitian_ = false;
    std::unique_ptr<Hierarchy<T>> hierarchy_;
    Index changes_ = 0;
};

template <Scalar T>
void check(const SystemMatrix<T>& A, const AmgOptions<T>& options) {
    const auto require_between = [](const char* name, auto value, auto low, auto high) {
        if (!(value >= low && value <= high))
            refuse("amg: ", name, " is ", value, "; expected ", low, " to ", high);
    };
    require_between("the number of rows", require_square("amg", A).rows(), 0, INT32_MAX - 1);
    require_between("unknowns_per_node", options.unknowns_per_node, 0, 16);
    require_between("strength", options.strength, 0, 1);
    require_between("smoothing_steps", options.smoothing_steps.value_or(1), 1, 100);
    require_between("coarsest_rows", options.coarsest_rows, 1,
                    options.coarse ? INT32_MAX : most_dense_rows);
    if (A.range().global_rows() % std::max(options.unknowns_per_node, 1) != 0) {
        refuse("amg: the matrix has ", A.range().global_rows(),
               " rows; expected a multiple of the ", options.unknowns_per_node,
               " unknowns of a node");
    }
    if (options.transfer && A.is_distributed())
        refuse(
            "amg: a transfer function works in one process; on several ranks, use it inside "
            "on_blocks");
    if (options.transfer && options.coarsening != AmgCoarsening::automatic)
        refuse("amg: both a coarsening and a transfer function were given; expected one");
    if ((options.transfer || options.coarsening == AmgCoarsening::classical) &&
        (options.near_null_space || options.unknowns_per_node > 1))
        refuse("amg: near_null_space and unknowns_per_node are for aggregation, and ",
               options.transfer ? "a transfer function" : "classical coarsening", " was asked for");
    if (options.coarsening == AmgCoarsening::fields && options.near_null_space)
        refuse("amg: the coarsening `fields` takes no near_null_space; expected `aggregation`");
    const Index given = options.near_null_space ? options.near_null_space->cols()
                                                : std::max(options.unknowns_per_node, 1);
    require_between("found_vectors", options.found_vectors, 0, std::max<Index>(16 - given, 0));
    if (options.found_vectors > 0 &&
        (!may_aggregate(options) || options.coarsening == AmgCoarsening::fields))
        refuse("amg: found_vectors is for the coarsening `aggregation`");
    if (options.single_precision && std::same_as<T, Double<T>> &&
        (options.transfer || options.smoother || options.coarse))
        refuse(
            "amg: single_precision cannot use parts in double precision; build the amg inside "
            "mixed_precision instead");
    const auto& vectors = options.near_null_space;
    if (!vectors) return;
    check_input("near_null_space", [&] {
        require_operand("amg", "near_null_space", *vectors, A.device(), A.rows(), vectors->cols());
        require_between("the number of near-null vectors", vectors->cols(), 1, 16);
        for (const Real<T> size : norm(vectors->block(0, 0, A.rows(), vectors->cols()))) {
            if (!std::isfinite(size)) refuse("amg: near_null_space holds an Inf or a NaN");
        }
    });
}

/// The near-null vectors are among the inputs, so that they are transformed with the matrix.
template <Scalar T>
Operator<T> on_whole_nodes(const SystemMatrix<T>& A, AmgOptions<T> options, const Inputs& inputs) {
    if constexpr (std::same_as<T, Double<T>>) {
        using S = Single<T>;
        if (options.single_precision) {
            const AmgOptions<S> same{.unknowns_per_node = options.unknowns_per_node,
                                     .strength = options.strength,
                                     .smoothing_steps = options.smoothing_steps,
                                     .coarsest_rows = options.coarsest_rows,
                                     .coarsening = options.coarsening,
                                     .cycle = options.cycle};
            return transformed<T, S>(A, inputs, {},
                                     [&](const SystemMatrix<S>& narrow, const Inputs& given) {
                                         return on_whole_nodes(narrow, same, given);
                                     });
        }
    }
    options = UnlikeFields<T>::options_for(A, options, inputs.has("near_null_space"));
    const int unknowns = options.unknowns_per_node;
    const bool expects_constant = !inputs.has("near_null_space") && unknowns == 1;
    // The search for units also measures the convection, which the choice of a coarsening needs.
    const auto convection = std::make_shared<Convection>();
    const auto find_units = [=](DistributedCsr<T>& entries, const MultiVector<T>& diagonal) {
        together(A.range(), [&] { Entries<T>::invert_diagonal("amg", clone(diagonal), false); });
        entries = std::move(entries).with_neighbours(unknowns);
        const auto known = entries.known_rows.template copy_with_ghosts<T>(diagonal);
        Equilibration<T> units = Equilibration<T>::of(
            entries, known ? *known : diagonal, A.properties().is_hermitian, expects_constant);
        *convection = units.convection;
        return std::move(units.scaling);
    };
    // The user's parts and nodes rely on the rows' own numbers, and transfers on their units too.
    Steps<T> steps{.regularize = true,
                   .positive = true,
                   .reorder = !options.transfer && !options.smoother && unknowns == 1 &&
                              !A.is_dense() && !A.is_distributed()};
    if (!options.transfer) steps.equilibrate = find_units;
    return transformed<T>(A, inputs, steps, [=](const SystemMatrix<T>& own, const Inputs& given) {
        return Operator<T>(std::make_shared<Amg<T>>(
            own, options, directions_input<T>(given, "near_null_space", own.range()), *convection));
    });
}

/// The levels need each node on one rank, and so all of a matrix that is solved directly.
template <Scalar T>
Operator<T> on_any_ranks(const SystemMatrix<T>& A, AmgOptions<T> options) {
    if (options.unknowns_per_node == 0)
        options.unknowns_per_node = may_aggregate(options) ? A.block_size() : 1;
    Inputs inputs;
    if (const auto vectors = std::exchange(options.near_null_space, std::nullopt))
        inputs.set("near_null_space", *vectors);
    const auto set_up = [&](const SystemMatrix<T>& own, const Inputs& given) {
        return on_whole_nodes(own, options, given);
    };
    const auto cycle = [&] {
        if (A.range().global_rows() > options.coarsest_rows || is_on_one_rank(A.range()))
            return with_whole_nodes<T>(A, options.unknowns_per_node, inputs, set_up);
        return transformed<T>(A, inputs, {.redistribution = Redistribution::gathering(A.range())},
                              set_up);
    };
    if (options.found_vectors > 0) {
        // The first hierarchy is gone before the second is built.
        const MultiVector<T> vectors = Adaptive<T>::extended(
            A, cycle(), directions_input<T>(inputs, "near_null_space", A.range()),
            options.unknowns_per_node, options.found_vectors);
        inputs.set("near_null_space", vectors);
    }
    return cycle();
}

}  // namespace

template <Scalar T>
Multigrid<T> make_amg(const SystemMatrix<T>& A, const AmgOptions<T>& options) {
    // Ranks with other options would take other steps, and wait for each other forever.
    const auto& vectors = options.near_null_space;
    const std::string choices =
        text(options.strength, ' ', options.smoothing_steps.value_or(0), ' ', options.coarsest_rows,
             ' ', options.single_precision, static_cast<int>(options.coarsening),
             static_cast<int>(options.cycle), bool(options.smoother), bool(options.coarse),
             options.found_vectors, options.round_levels);
    const Collective checked(
        A.range(), "amg",
        {{"unknowns_per_node", static_cast<double>(options.unknowns_per_node)},
         {"the number of near-null vectors", vectors ? static_cast<double>(vectors->cols()) : 0},
         checksum("a checksum of the options", choices)},
        [&] { check(A, options); });
    std::optional<Operator<T>> cycle;
    together(A.range(),
             [&] { cycle = UnlikeFields<T>::around_levels(A, options, on_any_ranks<T>); });
    if (cycle) return Handles::as<Multigrid<T>>(*cycle);
    together(A.range(), [&] { cycle = on_any_ranks(A, options); });
    // Levels in less precision, or of the user's making, may miss modes.
    const bool is_narrow = options.single_precision && std::same_as<T, Double<T>>;
    if (!is_narrow && !options.transfer && !options.coarse)
        note_coverage<T>(*cycle, A, vectors ? Coverage::given_modes : Coverage::smooth_modes);
    return Handles::as<Multigrid<T>>(cycle.value());
}

Effort effort_of_amg(const Sizes& A, const Config& /*config*/) {
    const double levels = 1 + std::log(std::max(A.rows / 256, 1.0)) / std::log(8.0);
    // Each entry meets about 20 others in the sparse products, for each near-null vector, and whole
    // blocks share that search. A cycle smooths, takes a residual and transfers with 4.5 products a
    // level, and the coarse levels add a third.
    const Work set_up{.lookups = 22 * A.entries * A.near_null_vectors / A.node_size,
                      .launches = 400 * levels};
    return {.set_up = set_up,
            .step = (A.product() + A.passes(0, 3)) * 6 + Work{.launches = 7 * levels},
            .refresh = set_up * 0.3};
}

}  // namespace detail

template <class T>
Multigrid<T> amg(const Matrix<T>& A, const std::type_identity_t<AmgOptions<T>>& options) {
    return detail::make_amg<T>(A, options);
}

#define KRYLITH_INSTANTIATE(T)                                                                    \
    template Multigrid<T> detail::make_amg(const detail::SystemMatrix<T>&, const AmgOptions<T>&); \
    template Multigrid<T> amg(const Matrix<T>&, const AmgOptions<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
