#include "solvers/multigrid/amg.hpp"

#include <krylith/algebra.hpp>

#include "device/build.hpp"
#include "solvers/multigrid/dense_inverse.hpp"
#include "solvers/multigrid/hierarchy.hpp"
#include "solvers/multigrid/reordering.hpp"
#include "solvers/multigrid/units.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/precond/mending.hpp"
#include "solvers/precond/precision.hpp"
#include "solvers/spread/node_size.hpp"
#include "solvers/spread/relocation.hpp"

namespace krylith {
namespace detail {
namespace {

template <Scalar T>
bool may_aggregate(const AmgOptions<T>& options) {
    return !options.transfer && options.coarsening != AmgCoarsening::classical;
}

/// The cycle as an operator: it reads A, takes out its units, and keeps a hierarchy for the rest.
template <Scalar T>
class Amg final : public Composite<T> {
public:
    /// `near_null` takes the place of the options' own. A private A changes only in a refresh that
    /// succeeds.
    Amg(const RowMatrix<T>& A, const AmgOptions<T>& options, MultiVector<T> near_null,
        bool is_private)
        : Composite<T>("amg", A.range(), A.domain()),
          A_(A),
          options_(options),
          is_private_(is_private),
          has_near_null_(near_null.cols() > 0),
          scaled_b_(A.range()),
          reordered_(A.range(), 2) {
        options_.near_null_space.reset();
        this->borrowed_part("A", A);
        build(std::move(near_null));
    }

    std::string describe() const override { return "amg\n" + describe_levels(); }
    std::string describe_levels() const {
        return hierarchy_->describe() + (order_ ? "; neighbours are numbered together" : "") +
               (units_.right  ? "; rows and unknowns are rescaled\n"
                : units_.left ? "; rows are rescaled\n"
                              : "\n");
    }
    std::vector<std::string> warnings() const override { return hierarchy_->warnings(); }
    bool replayable() const override { return hierarchy_->replayable(); }
    Index revision() const override { return Composite<T>::revision() + changes_; }

private:
    /// A's present entries, as the hierarchy gets them.
    struct Reading {
        SpreadCsr<T> csr;
        Units<T> units;
        /// Before and after the units are removed.
        bool was_hermitian, is_hermitian;
    };

    MatrixImpl<T>& storage() const { return storage_of(A_.block()); }
    bool is_known_hermitian() const {
        return !A_.is_spread() && storage().is_known_hermitian(A_.rows());
    }
    bool is_dense() const { return !A_.is_spread() && storage().format() == Format::dense; }
    bool expects_constant() const { return !has_near_null_ && options_.unknowns_per_node == 1; }

    Reading read(bool removes_units) {
        MultiVector<T> diagonal = A_.diagonal();
        Entries<T>::invert_diagonal("amg", clone(diagonal), false);
        SpreadCsr<T> csr = A_.csr();
        if (options_.unknowns_per_node == 0)
            options_.unknowns_per_node =
                may_aggregate(options_) ? storage().block_size(csr.pattern) : 1;
        csr = std::move(csr).with_neighbours(options_.unknowns_per_node);
        diagonal = csr.known_rows.with_ghosts(std::move(diagonal));
        const auto is_hermitian = [&] {
            return holds_everywhere(A_.range(), Entries<T>::is_hermitian(csr));
        };
        const bool hermitian = is_known_hermitian() || is_hermitian();
        if (!removes_units) return {std::move(csr), {}, hermitian, hermitian};
        Units<T> units = Units<T>::remove(csr, diagonal, hermitian, expects_constant());
        const bool is_now_hermitian = hermitian || (units.any() && is_hermitian());
        return {std::move(csr), std::move(units), hermitian, is_now_hermitian};
    }

    std::unique_ptr<Coarsener<T>> coarsener(const Reading& now, MultiVector<T> near_null) const {
        if (options_.transfer) return Coarseners<T>::given(options_.transfer);
        if (options_.coarsening == AmgCoarsening::classical ||
            (options_.coarsening == AmgCoarsening::automatic && expects_constant() &&
             now.units.convection.favours_classical(now.csr)))
            return Coarseners<T>::classical(A_.device(), options_.strength);
        return Coarseners<T>::aggregation(options_.unknowns_per_node, options_.strength,
                                          std::move(near_null));
    }

    /// The hierarchy has a finest matrix of its own, so that it stays whole when A gets new values.
    RowMatrix<T> finest_for(const Reading& now) const {
        if (!now.units.any() && !order_) {
            if (is_private_) return A_;
            if (const auto copy = A_.quick_copy()) return *copy;
        }
        // A spread matrix copies its own rows out anyway.
        return RowMatrix<T>::make(A_.is_spread() ? now.csr.borrowed() : now.csr.clone(),
                                  [](Csr<T> block) { return make_automatic(std::move(block)); });
    }

    /// The user's parts and nodes rely on the rows' own numbers.
    bool may_reorder() const {
        return !options_.transfer && !options_.smoother && options_.unknowns_per_node == 1 &&
               !is_dense() && !A_.is_spread();
    }

    void build(MultiVector<T> near_null) {
        Reading now = read(!options_.transfer);
        if (!hierarchy_ && may_reorder()) order_ = Reordering<T>::of(*now.csr.pattern);
        if (order_) now.csr = SpreadCsr<T>::serial(order_->applied_to(now.csr));
        if (order_ && near_null.cols() > 0) order_->to_new_order(clone(near_null), near_null);
        const RowMatrix<T> finest = finest_for(now);
        const auto pattern = is_dense() ? now.csr.pattern : nullptr;
        auto chosen = coarsener(now, std::move(near_null));
        hierarchy_ = std::make_unique<Hierarchy<T>>(
            finest, std::move(now.csr), now.is_hermitian, std::move(chosen),
            LevelOptions<T>{options_.smoothing_steps, options_.coarsest_rows, options_.cycle,
                            options_.smoother, options_.coarse, bool(options_.transfer)});
        dense_pattern_ = pattern;
        Handles::inversion<T>(*this).has_null_space = hierarchy_->has_null_space();
        ++changes_;
        adopt(now);
    }

    void around_refresh(const std::function<void()>& refresh) override {
        together(A_.range(), refresh);
        Handles::inversion<T>(*this).has_null_space = hierarchy_->has_null_space();
    }
    void refresh_own() override {
        if (!hierarchy_->can_refresh()) return build(MultiVector<T>(A_.device(), 0, 0));
        Reading now = read(units_.any());
        if (order_) now.csr = SpreadCsr<T>::serial(order_->applied_to(now.csr));
        // A dense matrix's pattern is wherever its nonzeros are now.
        if (const auto row = dense_pattern_ ? first_different_row(*dense_pattern_, *now.csr.pattern)
                                            : std::nullopt) {
            refuse_row("amg", "the nonzero entries of", *row,
                       "are not where they were; expected the same pattern, or else a new amg");
        }
        // Only the user's parts can refuse values that have come this far.
        std::optional<SpreadCsr<T>> earlier;
        if (options_.smoother || options_.coarse)
            earlier = hierarchy_->finest().csr().with_neighbours(options_.unknowns_per_node);
        try {
            together(A_.range(), [&] { take_values(std::move(now.csr), now.is_hermitian); });
        } catch (const Error&) {
            if (earlier) take_values(std::move(*earlier), levels_are_hermitian_);
            ++changes_;
            throw;
        }
        adopt(now);
    }

    void take_values(SpreadCsr<T> csr, bool hermitian) {
        if (!shares_finest()) hierarchy_->finest().store_values(csr);
        const bool is_same_work = hierarchy_->refresh(std::move(csr), hermitian);
        // A recorded cycle also holds the addresses of the scalings.
        if (!is_same_work || units_.any()) ++changes_;
    }

    void adopt(Reading& now) {
        levels_are_hermitian_ = now.is_hermitian;
        units_ = std::move(now.units);
        this->set_hermitian(now.was_hermitian && hierarchy_->is_hermitian());
    }

    bool shares_finest() const { return &hierarchy_->finest().impl() == &A_.impl(); }

    void cycle(Op op, const View<const T>& b, const View<T>& x) {
        const auto& first = op == Op::none ? units_.left : units_.right;
        const auto& last = op == Op::none ? units_.right : units_.left;
        if (first) multiply_elementwise(*first, b, scaled_b_.get(b.cols()));
        const View<const T> scaled = first ? scaled_b_.get(b.cols()) : b;
        if (order_) {
            const View<T> new_b = reordered_.get(b.cols()), new_x = reordered_.get(b.cols(), 1);
            order_->to_new_order(scaled, new_b);
            hierarchy_->cycle(op, new_b, new_x);
            order_->to_old_order(new_x, x);
        } else {
            hierarchy_->cycle(op, scaled, x);
        }
        if (last) multiply_elementwise(*last, x, x);
    }
    void multiply(const View<const T>& x, const View<T>& y) override { cycle(Op::none, x, y); }
    void multiply_adjoint(const View<const T>& x, const View<T>& y) override {
        cycle(Op::adjoint, x, y);
    }
    void prepare_own(Op op, Index columns) override {
        if (units_.any()) scaled_b_.reserve(columns);
        if (order_) reordered_.reserve(columns);
        hierarchy_->prepare(op, columns);
    }
    std::size_t own_bytes() const override {
        return hierarchy_->bytes() + units_.bytes() + scaled_b_.bytes() + reordered_.bytes() +
               (order_ ? order_->bytes() : 0) - (shares_finest() ? A_.stored_bytes() : 0);
    }

    RowMatrix<T> A_;
    AmgOptions<T> options_;
    bool is_private_, has_near_null_, levels_are_hermitian_ = false;
    Units<T> units_;
    std::optional<Reordering<T>> order_;
    Scratch<T> scaled_b_, reordered_;
    std::unique_ptr<Hierarchy<T>> hierarchy_;
    std::shared_ptr<const Pattern> dense_pattern_;
    Index changes_ = 0;
};

template <Scalar T>
void check(const RowMatrix<T>& A, const AmgOptions<T>& options) {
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
    if (options.transfer && A.is_spread())
        refuse(
            "amg: a transfer function works in one process; on several ranks, use it inside "
            "on_blocks");
    if (options.transfer && options.coarsening != AmgCoarsening::automatic)
        refuse("amg: both a coarsening and a transfer function were given; expected one");
    if ((options.transfer || options.coarsening == AmgCoarsening::classical) &&
        (options.near_null_space || options.unknowns_per_node > 1))
        refuse("amg: near_null_space and unknowns_per_node are for aggregation, and ",
               options.transfer ? "a transfer function" : "classical coarsening", " was asked for");
    if (options.single_precision && std::same_as<T, Double<T>> &&
        (options.transfer || options.smoother || options.coarse))
        refuse(
            "amg: single_precision cannot use parts in double precision; build the amg inside "
            "mixed_precision instead");
    if (const auto& vectors = options.near_null_space) {
        require_operand("amg", "near_null_space", *vectors, A.device(), A.rows(), vectors->cols());
        require_between("the number of near-null vectors", vectors->cols(), 1, 16);
        for (const Real<T> size : norm(vectors->block(0, 0, A.rows(), vectors->cols()))) {
            if (!std::isfinite(size)) refuse("amg: near_null_space holds an Inf or a NaN");
        }
    }
}

template <Scalar T>
Multigrid<T> make_cycle(const RowMatrix<T>& A, const AmgOptions<T>& options,
                        MultiVector<T> near_null, bool is_private) {
    const auto cycle = std::make_shared<Amg<T>>(A, options, std::move(near_null), is_private);
    return {Operator<T>(cycle), [cycle] { return cycle->describe_levels(); }};
}

template <Scalar T>
Multigrid<T> in_its_precision(const RowMatrix<T>& A, const AmgOptions<T>& options) {
    const auto& vectors = options.near_null_space;
    if constexpr (std::same_as<T, Double<T>>) {
        using S = Single<T>;
        if (options.single_precision) {
            const AmgOptions<S> same{.unknowns_per_node = options.unknowns_per_node,
                                     .strength = options.strength,
                                     .smoothing_steps = options.smoothing_steps,
                                     .coarsest_rows = options.coarsest_rows,
                                     .coarsening = options.coarsening,
                                     .cycle = options.cycle};
            std::optional<Multigrid<S>> inner;
            const Operator<T> cycle = in_single_precision<T>(A, [&](const RowMatrix<S>& narrow) {
                return inner.emplace(make_cycle(narrow, same,
                                                vectors ? narrow_basis(vectors->over(A.range()))
                                                        : MultiVector<S>(A.device(), 0, 0),
                                                true));
            });
            return {cycle, [inner] { return inner->describe(); }};
        }
    }
    return make_cycle(A, options, vectors ? clone(*vectors) : MultiVector<T>(A.device(), 0, 0),
                      false);
}

template <Scalar T>
Multigrid<T> mended(const RowMatrix<T>& A, const AmgOptions<T>& options) {
    const auto mending = Mending<T>::of(A, true);
    if (!mending) return in_its_precision(A, options);
    const Multigrid<T> cycle = in_its_precision(mending->matrix, options);
    return {mending->around(cycle), [cycle] { return cycle.describe(); }};
}

/// The levels need each node on one rank, and so all of a matrix that is solved directly.
template <Scalar T>
Multigrid<T> on_ranks(const RowMatrix<T>& A, AmgOptions<T> options) {
    if (options.unknowns_per_node == 0)
        options.unknowns_per_node = may_aggregate(options) ? block_size_of(A.csr().shape()) : 1;
    const std::optional<Relocation> relocation =
        A.range().global_rows() <= options.coarsest_rows && !is_on_one_rank(A.range())
            ? Relocation::gathering(A.range())
            : Relocation::to_whole_nodes(A.range(), options.unknowns_per_node);
    if (!relocation) return mended(A, options);
    std::optional<MultiVector<T>> vectors;
    if (options.near_null_space)
        options.near_null_space =
            vectors.emplace(Relocated<T>::vectors(*relocation, *options.near_null_space)).view();
    std::optional<Multigrid<T>> inner;
    const Operator<T> cycle = Relocated<T>::build(*relocation, A, [&](const RowMatrix<T>& moved) {
        return inner.emplace(mended(moved, options));
    });
    return {cycle, [inner] { return inner->describe(); }};
}

}  // namespace

template <Scalar T>
Multigrid<T> make_amg(const RowMatrix<T>& A, const AmgOptions<T>& options) {
    // Ranks with other options would take other steps, and wait for each other forever.
    const auto& vectors = options.near_null_space;
    const std::string choices =
        text(options.strength, ' ', options.smoothing_steps.value_or(0), ' ', options.coarsest_rows,
             ' ', options.single_precision, static_cast<int>(options.coarsening),
             static_cast<int>(options.cycle), bool(options.smoother), bool(options.coarse));
    const Collective checked(
        A.range(), "amg",
        {{"unknowns_per_node", static_cast<double>(options.unknowns_per_node)},
         {"the number of near-null vectors", vectors ? static_cast<double>(vectors->cols()) : 0},
         checksum("a checksum of the options", choices)},
        [&] { check(A, options); });
    std::optional<Multigrid<T>> cycle;
    together(A.range(), [&] { cycle = A.is_spread() ? on_ranks(A, options) : mended(A, options); });
    // Levels in less precision, or of the user's making, may miss modes.
    const bool is_narrow = options.single_precision && std::same_as<T, Double<T>>;
    if (!is_narrow && !options.transfer && !options.coarse)
        note_coverage<T>(*cycle, A, vectors ? Coverage::given_modes : Coverage::smooth_modes);
    return *cycle;
}

}  // namespace detail

template <class T>
Multigrid<T> amg(const Matrix<T>& A, const std::type_identity_t<AmgOptions<T>>& options) {
    return detail::make_amg<T>(A, options);
}

#define KRYLITH_INSTANTIATE(T)                                                                 \
    template Multigrid<T> detail::make_amg(const detail::RowMatrix<T>&, const AmgOptions<T>&); \
    template Multigrid<T> amg(const Matrix<T>&, const AmgOptions<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
