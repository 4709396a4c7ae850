#include "solvers/transform/transformed.hpp"

#include "solvers/transform/inputs.hpp"
#include "solvers/transform/mapped.hpp"

namespace krylith::detail {
namespace {

template <Scalar T, Scalar S>
struct Recipe {
    static constexpr bool rounds = !std::same_as<T, S>;

    SystemMatrix<T> A;
    Inputs inputs;
    Steps<T> steps;
    SetUp<S> set_up;

    /// The result of the symbolic phase.
    struct Plan {
        Transformation<T> done;
        Stamps stamps;
        /// A itself, where no step was taken.
        SystemMatrix<S> matrix;
        Operator<S> inner;
    };

    bool fits_any_values() const { return rounds || steps.redistribution; }
    bool may_scale() const {
        return steps.equilibrate &&
               (!steps.leaves_even_rows || A.properties().rows.has_uneven_rows());
    }
    int spread_of_rows() const { return steps.equilibrate ? A.properties().rows.log2_spread() : 0; }
    std::optional<Regularization<T>> regularization() const {
        if (A.range().global_rows() == 0 ||
            !(steps.regularize || steps.positive || steps.equilibrate))
            return std::nullopt;
        return Regularization<T>::of(A, steps.regularize, steps.positive);
    }

    /// The copy's entries for A's present values, or nothing if no step reads them.
    std::optional<DistributedCsr<S>> entries(const std::optional<Regularization<T>>& now,
                                             Transformation<T>& done, bool plans) const {
        const bool scales = now && (plans ? may_scale() : done.is_scaled),
                   may_reorder = plans && steps.reorder;
        if (!(fits_any_values() || done.is_regularized || scales || may_reorder || done.order))
            return std::nullopt;
        DistributedCsr<T> csr = done.mover            ? done.mover->moved(A.csr())
                                : done.is_regularized ? now.value().applied_to(A)
                                                      : A.csr();
        *done.factor = now ? now->sign : 1;
        if (scales) done.scaling = steps.equilibrate(csr, now->diagonal);
        done.scaling.apply_to(csr);
        if (may_reorder) done.order = Reordering<T>::of(*csr.pattern);
        if (done.order) csr = DistributedCsr<T>::serial(done.order->applied_to(csr));
        if constexpr (rounds) {
            const double range = Rounding<T>::factor_for(csr);
            *done.factor *= range;
            return Rounding<T>::entries(csr, range);
        } else {
            return csr;
        }
    }

    SystemMatrix<S> matrix_for(const Transformation<T>& done,
                               std::optional<DistributedCsr<S>> csr) const {
        const auto handover = std::make_shared<Handover<S>>(Handover<S>{true, done.describe()});
        // A set-up that has its entries scaled or reordered reads them next.
        if (steps.equilibrate || steps.reorder) std::swap(handover->entries, csr);
        if constexpr (!rounds) {
            if (!done.mover && !done.is_regularized && !done.is_scaled && !done.order) {
                handover->is_private = A.handover && A.handover->is_private;
                SystemMatrix<S> same = A;
                same.handover = handover;
                return same;
            }
        }
        const Format format = rounds && A.is_dense() ? Format::dense : steps.format;
        SystemMatrix<S> copy = SystemMatrix<S>::make(
            csr ? std::move(*csr) : handover->entries.value().clone(), [&](Csr<S> block) {
                // The rows of a reordered mesh are too ragged for slices to earn their making back.
                if (done.order && steps.reorder) return make_for_own_use(std::move(block));
                return format == Format::automatic ? make_for_many_products(std::move(block))
                                                   : make_in_format(std::move(block), format);
            });
        copy.handover = handover;
        return copy;
    }

    Plan plan() const {
        Transformation<T> done;
        if (steps.fields > 1) done.order = Reordering<T>::interleaving(A.range(), steps.fields);
        if (steps.redistribution) done.mover.emplace(*steps.redistribution);
        auto now = regularization();
        done.is_regularized = now && now->changes_anything();
        auto csr = entries(now, done, true);
        now.reset();
        done.is_scaled = done.scaling.any();
        done.spread_of_rows = done.is_scaled ? 0 : spread_of_rows();
        const SystemMatrix<S> matrix = matrix_for(done, std::move(csr));
        const Operator<S> inner = set_up(
            matrix, steps.redistribution
                        ? redistributed_inputs(inputs, *steps.redistribution)
                        : transformed_inputs(inputs, A, done, rounds || done.is_regularized));
        matrix.handover->entries.reset();
        return {std::move(done), A.stamps(), matrix, inner};
    }
};

template <Scalar T, Scalar S>
class Transformed final : public Mapped<T, S> {
    using Plan = typename Recipe<T, S>::Plan;
    using Mapped<T, S>::done_, Mapped<T, S>::inner_, Mapped<T, S>::rounds;

public:
    Transformed(Recipe<T, S> recipe, Plan plan)
        : Mapped<T, S>(rounds            ? "single"
                       : plan.done.mover ? recipe.steps.redistribution->name
                                         : "",
                       plan.done.mover ? recipe.A.range() : plan.inner.range(),
                       plan.done.mover ? recipe.A.range() : plan.inner.domain(), plan.inner),
          recipe_(std::move(recipe)),
          stamps_(plan.stamps),
          matrix_(plan.matrix) {
        done_ = std::move(plan.done);
        Handles::inversion<T>(*this).stands_for_its_part = !recipe_.fits_any_values();
        if (!recipe_.fits_any_values()) return;
        recipe_.set_up = {};
        recipe_.inputs = {};
    }

    Index revision() const override { return Composite<T>::revision() + rescalings_; }
    std::string describe() const override {
        return recipe_.fits_any_values() ? Composite<T>::describe() : inner_.impl().describe();
    }
    std::vector<std::string> warnings() const override {
        const auto& moves = recipe_.steps.redistribution;
        return moves && !moves->warning.empty() ? std::vector{moves->warning}
                                                : std::vector<std::string>();
    }

private:
    bool has_copy() const { return static_cast<const void*>(&matrix_.impl()) != &recipe_.A.impl(); }
    std::size_t own_bytes() const override {
        return Mapped<T, S>::own_bytes() + (has_copy() ? matrix_.stored_bytes() : 0);
    }

    void around_refresh(const std::function<void()>& refresh) override {
        together(this->range(), [&] {
            recipe_.A.refresh();
            if (!take_new_values(refresh)) plan_again();
        });
    }

    bool steps_fit(const std::optional<Regularization<T>>& now) const {
        if (now && now->changes_anything() && !done_.is_regularized) return false;
        const auto* composite = dynamic_cast<const Composite<S>*>(&inner_.impl());
        // Rows that have grown 16 times further apart may need a scaling after all.
        return (composite == nullptr || composite->plan_fits()) &&
               (done_.is_scaled || recipe_.spread_of_rows() <= done_.spread_of_rows + 4);
    }

    /// The numeric phase. False if it needs another plan.
    bool take_new_values(const std::function<void()>& refresh) {
        const Space& ranks = this->range();
        const bool has_pattern =
            holds_everywhere(ranks, recipe_.A.stamps().has_pattern_of(stamps_));
        const auto now = recipe_.regularization();
        const bool may_plan = !recipe_.fits_any_values();
        if (may_plan && !(has_pattern && steps_fit(now))) return false;
        const double factor = *done_.factor;
        Scaling<T> scaling = std::exchange(done_.scaling, {});
        std::optional<DistributedCsr<S>> earlier;
        const auto store = [&](DistributedCsr<S>& csr) {
            has_pattern ? matrix_.store_values(csr) : matrix_.replace(std::move(csr));
        };
        try {
            together(ranks, [&] {
                if (auto csr = recipe_.entries(now, done_, false)) {
                    earlier = matrix_.csr();
                    store(*csr);
                    if (done_.is_scaled || done_.order) matrix_.handover->entries = std::move(csr);
                }
                refresh();
            });
        } catch (const Error& error) {
            matrix_.handover->entries.reset();
            *done_.factor = factor;
            done_.scaling = std::move(scaling);
            if (earlier) store(*earlier);
            if (may_plan && error.kind() == Error::Kind::bad_input) return false;
            throw;
        }
        matrix_.handover->entries.reset();
        matrix_.handover->steps = done_.describe();
        stamps_ = recipe_.A.stamps();
        // A recorded product holds the factor, and the addresses of the scalings.
        if (done_.is_scaled || *done_.factor != factor) ++rescalings_;
        return true;
    }

    /// What was built before stays until the new one is whole.
    void plan_again() {
        refresh_sources(recipe_.A, recipe_.inputs);
        std::optional<Plan> plan;
        together(this->range(), [&] { plan.emplace(recipe_.plan()); });
        done_ = std::move(plan.value().done);
        stamps_ = plan->stamps;
        matrix_ = plan->matrix;
        inner_ = this->part("inner", plan->inner);
    }

    Recipe<T, S> recipe_;
    Stamps stamps_;
    SystemMatrix<S> matrix_;
    Index rescalings_ = 0;
};

}  // namespace

template <Scalar T, Scalar S>
Operator<T> transformed(const SystemMatrix<T>& A, const Inputs& inputs, Steps<T> steps,
                        std::type_identity_t<SetUp<S>> set_up) {
    Recipe<T, S> recipe{A, inputs, std::move(steps), std::move(set_up)};
    auto plan = recipe.plan();
    return Operator<T>(std::make_shared<Transformed<T, S>>(std::move(recipe), std::move(plan)));
}

template <Scalar T>
Operator<T> unwrapped(const Operator<T>& op) {
    const auto* wrapper = dynamic_cast<const Mapped<T, T>*>(&op.impl());
    return wrapper != nullptr && !wrapper->maps_vectors() ? wrapper->inner() : op;
}

template <Scalar T>
Operator<T> MixedPrecision<T>::around(const Operator<Single<T>>& inner) {
    return Operator<T>(
        std::make_shared<Mapped<T, Single<T>>>("single", inner.range(), inner.domain(), inner));
}

template <Scalar T>
Operator<T> MixedPrecision<T>::on_copy(const Matrix<T>& A, const Builder& build) {
    return transformed<T, Single<T>>(
        A, {}, {}, [&](const SystemMatrix<Single<T>>& narrow, const Inputs& /*inputs*/) {
            return build(narrow.block());
        });
}

#define KRYLITH_INSTANTIATE(T, S)                                                           \
    template Operator<T> transformed<T, S>(const SystemMatrix<T>&, const Inputs&, Steps<T>, \
                                           SetUp<S>);
KRYLITH_FOR_EACH_PRECISION(KRYLITH_INSTANTIATE)
#undef KRYLITH_INSTANTIATE
#define KRYLITH_INSTANTIATE(T) template Operator<T> unwrapped(const Operator<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)
template struct MixedPrecision<double>;
template struct MixedPrecision<std::complex<double>>;

}  // namespace krylith::detail
