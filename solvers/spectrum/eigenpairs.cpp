// Checks a request for eigenpairs, and chooses the way to them.

#include <iomanip>

#include "formats/offered.hpp"
#include "solvers/config/building.hpp"
#include "solvers/spectrum/lobpcg.hpp"
#include "solvers/transform/on_blocks.hpp"

namespace krylith {

const char* to_string(Spectrum which) {
    constexpr const char* names[] = {"lowest", "highest", "largest", "nearest"};
    return names[static_cast<int>(which)];
}

std::string to_string(const EigenReport& report) {
    return to_string(Report{.status = report.status,
                            .iterations = report.iterations,
                            .residual = report.residual,
                            .residual_floor = report.residual_floor,
                            .error_estimate = HUGE_VAL,
                            .residual_is_met = false});
}

namespace detail {
namespace {

void check_options(const EigenOptions& options) {
    const auto require_size = [](const char* name, double value) {
        if (!(value >= 0 && std::isfinite(value)))
            refuse("eigenpairs: ", name, " is ", value, "; expected a finite number, 0 or more");
    };
    require_size("rtol", options.rtol.value_or(0));
    require_size("atol", options.atol);
    require_size("max_iterations", static_cast<double>(options.max_iterations.value_or(0)));
    require_size("extra_vectors", static_cast<double>(options.extra_vectors.value_or(0)));
    if (!std::isfinite(options.shift))
        refuse("eigenpairs: shift is ", options.shift, "; expected a finite number");
    if (options.shift != 0 && options.which != Spectrum::nearest)
        refuse("eigenpairs: a shift was given for the ", to_string(options.which),
               " eigenvalues; expected it only for the nearest");
}

template <Scalar T>
void check_operands(const Operator<T>& A, const std::optional<Operator<T>>& M, const View<T>& x) {
    require_square("eigenpairs", A.range(), A.domain());
    require_operand("eigenpairs", "x", x, A.device(), A.rows(), x.cols());
    Backend::of(A.device()).forbid_in_graph("find eigenpairs");
    if (!M) return;
    require_device("eigenpairs", "M", M->device(), A.device());
    if (M->rows() != A.rows() || M->cols() != A.rows())
        refuse("eigenpairs: M is ", M->rows(), " x ", M->cols(), "; expected ", A.rows(), " x ",
               A.rows(), ", as A is");
    require_same_distribution("eigenpairs", "M", M->range(), A.range());
}

/// The null vectors of a matrix are eigenvectors like any other, so nothing may project them out.
Inputs inputs_of_parts(const Inputs& given) {
    Inputs inputs;
    for (const auto& [name, input] : given.all()) {
        if (name != "constraints" && name != "null_space") inputs.put(name, input);
    }
    if (given.has("null_space") && !given.has("near_null_space"))
        inputs.put("near_null_space", given.all().at("null_space"));
    return inputs;
}

void sum_up(EigenReport& report) {
    bool has_floors = true;
    for (const PairReport& own : report.pairs) {
        if (own.status == Status::converged) continue;
        if (has_floors) report.status = own.status;
        has_floors = has_floors && own.residual_floor > 0;
        report.residual_floor =
            has_floors ? std::max(report.residual_floor, own.residual_floor) : 0;
    }
}

void note_unused(const Config& asked, const Inputs& inputs, const Space& rows,
                 EigenReport& report) {
    for (const auto& [name, sentence] : unused_inputs(report.config, inputs)) {
        if (!leaves_a_choice(asked) || !fits_the_system(inputs, name, rows, 0))
            report.warnings.push_back(sentence);
    }
}

template <Scalar T>
class EigenRequest {
public:
    EigenRequest(const Pencil<T>& pencil, const View<T>& x, const EigenOptions& options,
                 const Inputs& inputs)
        : pencil_(pencil),
          x_(x.over(pencil.space())),
          options_(options),
          given_(inputs),
          inputs_(inputs_of_parts(inputs)),
          rule_{options.rtol.value_or(std::same_as<Real<T>, float> ? 1e-4 : 1e-6), options.atol,
                options.max_iterations.value_or(
                    std::max<Index>(default_iteration_limit(pencil.space().global_rows()), 200))} {
        // Where one rank has a monitor, all must wait for its answer.
        if (holds_anywhere(pencil.space(), static_cast<bool>(inputs.monitor())))
            rule_.monitor = [this](const Progress& now) {
                return holds_everywhere(pencil_.space(),
                                        !given_.monitor() || given_.monitor()(now));
            };
    }

    EigenReport run() {
        const Index width = width_of_block();
        announce_solve<T>(pencil_.A, std::nullopt, rule_.max_iterations, width);
        if (options_.which != Spectrum::nearest)
            return *attempt(
                *focus_on_end(pencil_, options_.which, options_.config, inputs_, width));
        // Below a definite matrix's spectrum, the nearest are the lowest, which need no solves.
        if (options_.config == Config() && options_.shift <= 0 && pencil_.has_entries() &&
            pencil_.sign_of_diagonal() > 0) {
            const double least = options_.shift - 1e3 * Pencil<T>::epsilon * pencil_.usual_size;
            if (auto report =
                    attempt(*focus_on_end(pencil_, Spectrum::lowest, {}, inputs_, width), least))
                return std::move(*report);
        }
        return *attempt(*focus_on_shift(pencil_, options_.shift, options_.config, inputs_,
                                        x_.cols(), rule_.rtol));
    }

private:
    Index width_of_block() const {
        const Index count = x_.cols(), rows = pencil_.space().global_rows(),
                    fixed = shape_of_vectors(given_, "constraints", pencil_.space()).second;
        if (count > rows - fixed)
            refuse("eigenpairs: ", count, " pairs are asked for, but A has only ", rows, " rows",
                   fixed > 0 ? text(", and there are ", fixed, " constraints") : "");
        const bool has_two_sides =
            options_.which == Spectrum::nearest || options_.which == Spectrum::largest;
        const Index extra =
            std::min(options_.extra_vectors.value_or(std::max<Index>(count / 4, 2)), rows);
        // Products take columns four at a time.
        const Index width = options_.extra_vectors
                                ? count + std::max<Index>(extra, has_two_sides ? 2 : 1)
                                : ceil_div(count + extra, 4) * 4;
        return std::min(width, rows - fixed);
    }
    /// Gives up, and leaves x as it was, once a value lies below `least`.
    std::optional<EigenReport> attempt(Focus<T>& focus, double least = -HUGE_VAL) {
        std::optional<Lobpcg<T>> method;
        together(pencil_.space(), [&] {
            method.emplace(pencil_, focus, x_.cols(), width_of_block(),
                           directions_input<T>(given_, "constraints", pencil_.space()), rule_);
        });
        std::optional<EigenReport> report = method->run(x_, least);
        if (!report) return report;
        method->copy_vectors(x_);
        x_.device().synchronize();
        sum_up(*report);
        note_unused(options_.config, inputs_, pencil_.space(), *report);
        return report;
    }

    const Pencil<T>& pencil_;
    View<T> x_;
    const EigenOptions& options_;
    const Inputs& given_;
    Inputs inputs_;
    PairRule rule_;
};

}  // namespace

Spectrum spectrum_named(std::string_view name) {
    std::vector<std::string> known;
    for (const Spectrum which :
         {Spectrum::lowest, Spectrum::highest, Spectrum::largest, Spectrum::nearest}) {
        if (known.emplace_back(to_string(which)) == name) return which;
    }
    refuse_name("which", name, known);
}

template <class T>
EigenReport find_eigenpairs(const Operator<T>& A, const std::optional<Operator<T>>& M,
                            const View<T>& x, const EigenOptions& options, const Inputs& inputs) {
    {
        const Collective checked(
            A.range(), "eigenpairs",
            {columns_alike(x.cols()),
             {"which", static_cast<double>(options.which)},
             {"shift", options.shift},
             checksum("a checksum of the config", to_string(options.config)),
             {"rtol", options.rtol.value_or(-1)},
             {"atol", options.atol},
             {"max_iterations", static_cast<double>(options.max_iterations.value_or(-1))},
             {"extra_vectors", static_cast<double>(options.extra_vectors.value_or(-1))},
             {"whether there is an M", M ? 1.0 : 0.0}},
            [&] {
                check_options(options);
                check_operands(A, M, x);
            });
    }
    if (x.cols() == 0) return {};
    if (A.range().global_rows() == 0) refuse("eigenpairs: A has no rows");
    const Pencil<T> pencil(Offered<T>::around(A), M ? std::optional(Offered<T>::around(*M)) : M);
    const Inputs moved = inputs.on(A.device());
    return EigenRequest<T>(pencil, x, options, moved).run();
}

#define KRYLITH_INSTANTIATE(T)                                                                  \
    template EigenReport find_eigenpairs(const Operator<T>&, const std::optional<Operator<T>>&, \
                                         const View<T>&, const EigenOptions&, const Inputs&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace detail
}  // namespace krylith
