// The kinds of sparse factorization: what each asks of a matrix, how that is scaled, and what it
// costs.

#include "formats/analysis/analyser.hpp"
#include "formats/sparse/derived.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/direct/sparse_inverse.hpp"
#include "solvers/precond/coverage.hpp"
#include "solvers/precond/entries.hpp"
#include "solvers/transform/transformed.hpp"

namespace krylith {
namespace detail {
namespace {

/// Without a `form`, the cheapest one is taken, and a singular matrix too.
template <Scalar T>
Operator<T> sparse_factors(const char* name, const Matrix<T>& given, std::optional<FactorForm> form,
                           const SparseDirectOptions& options) {
    if (options.max_bytes.value_or(0) < 0)
        refuse(name, ": max_bytes is ", *options.max_bytes, "; expected 0 or more");
    const SystemMatrix<T> A = whole_of(name, require_square(name, given), options.triangle);
    const auto task =
        std::make_shared<FactorTask>(FactorTask{name, options, form && !options.allow_singular});
    const auto equilibrate = [=](const DistributedCsr<T>& entries, const MultiVector<T>& diagonal) {
        const auto [rows, is_hermitian] = A.properties();
        if (rows.non_finite > 0) refuse(name, ": the matrix holds an Inf or a NaN");
        if (form && form != FactorForm::general)
            Symmetry<T>::require(name, A,
                                 "; if only one triangle is stored, name it in the key triangle; "
                                 "sparse-lu takes any matrix");
        task->form = form                                                   ? *form
                     : is_hermitian                                         ? FactorForm::hermitian
                     : is_complex<T> && Symmetry<T>::holds_for_transpose(A) ? FactorForm::symmetric
                                                                            : FactorForm::general;
        // MUMPS's LU pivots by size. cuDSS's keeps to the diagonal, as L D L^H does.
        const bool keeps_diagonal = is_hermitian && !options.on_host && factors_on_gpu(A.device());
        if (task->form == FactorForm::general && !keeps_diagonal)
            return Scaling<T>::by_largest_entries(entries);
        return rows.weak + rows.zero == 0 || form == FactorForm::definite
                   ? Scaling<T>::by_diagonal(diagonal)
                   : Scaling<T>::symmetrically(entries);
    };
    // A conversion would not pay on the host. On a GPU, cuSPARSE's bits differ between runs.
    const Format format = A.device().is_cuda() ? Format::automatic : Format::csr;
    Operator<T> inverse = transformed<T>(
        A, {},
        {.positive = form == FactorForm::definite, .equilibrate = equilibrate, .format = format},
        [=](const SystemMatrix<T>& copy, const Inputs& /*inputs*/) {
            Operator<T> made = make_sparse_inverse<T>(copy, A, task);
            // A refresh that has to plan again must still factor.
            task->options.defers = false;
            return made;
        });
    const bool inverts_given =
        options.triangle == Triangle::both || SystemMatrix<T>(given).properties().is_hermitian;
    note_coverage<T>(inverse, inverts_given ? given : A.block(), Coverage::all_modes);
    return inverse;
}

template <Scalar T>
Operator<T> cheapest_factors(const Matrix<T>& given, SparseDirectOptions options) {
    if (given.format() != Format::dense || options.on_host || options.max_bytes)
        return sparse_factors("direct", given, std::nullopt, options);
    const Matrix<T> A = whole_of("direct", require_square("direct", given),
                                 std::exchange(options.triangle, Triangle::both));
    const auto is_hermitian = [A] { return SystemMatrix<T>(A).properties().is_hermitian; };
    const auto equilibrate = [=](const DistributedCsr<T>& entries,
                                 const MultiVector<T>& /*diagonal*/) {
        return is_hermitian() ? Scaling<T>::symmetrically(entries)
                              : Scaling<T>::by_largest_entries(entries);
    };
    const Steps<T> steps{.positive = is_hermitian(),
                         .equilibrate = equilibrate,
                         .leaves_even_rows = true,
                         .format = Format::dense};
    Operator<T> inverse = transformed<T>(
        A, {}, steps, [=](const SystemMatrix<T>& own, const Inputs& /*inputs*/) -> Operator<T> {
            const RowStatistics rows = own.properties().rows;
            for (const bool is_definite : {true, false}) {
                if (rows.non_finite > 0 || (is_definite && !(own.properties().is_hermitian &&
                                                             rows.positive == own.rows())))
                    continue;
                try {
                    Operator<T> dense =
                        is_definite ? Operator<T>(Cholesky(own.block())) : Lu(own.block());
                    if (!pivots_of("direct", dense).is_singular) return dense;
                    break;
                } catch (const PivotError&) {
                    // LU takes an indefinite matrix, and the sparse factors a singular one.
                }
            }
            return sparse_factors("direct", own.block(), std::nullopt, options);
        });
    note_coverage<T>(inverse, A, Coverage::all_modes);
    return inverse;
}

/// `growth` is the size of the factors over that of a Cholesky factor.
Effort effort_of_factors(const Sizes& A, const Config& config, double growth) {
    const double flops = growth * A.flop() * A.fill.flops, entries = growth * A.fill.entries;
    const Work solve{.bytes = 2 * A.fill.entries * (A.scalar_bytes + 4), .lookups = 2 * A.rows};
    if (A.factors_on_gpu && config.value("on_host") != Config::Value(true)) {
        // The dissection is many small kernels, and cuDSS's symbolic phase is the host's.
        const double levels = std::log2(A.rows + 1);
        const Work numeric{.bytes = 100 * entries * A.scalar_bytes, .dense_flops = 2 * flops};
        return {.set_up = numeric +
                          Work{.lookups = 100 * levels * A.rows, .launches = 60 * levels * levels},
                .on_host = {.lookups = 1e6 + 25 * A.rows + 0.3 * A.entries},
                .step = solve * 4 + Work{.launches = 10 * levels},
                .refresh = numeric + Work{.launches = 50 * levels}};
    }
    // Permuting and converting the entries takes as long as ordering them.
    const Work ordering{.lookups = 2 * lookups_to_order * A.entries};
    const auto on_host = [&](const Work& analysis, const Work& numeric) {
        return Effort{.on_host = analysis + numeric,
                      .step = solve,
                      .refresh = numeric,
                      .stays_on_host = true};
    };
    const Work metis = work_of_metis(A.rows, A.entries);
    const bool needs_metis = seconds_on_host({.dense_flops = flops}) > 3 * seconds_on_host(metis);
    // MUMPS, which pivots, spends far longer on each small front.
    const double for_each_row = A.has_full_diagonal ? 20 : 300;
    return on_host(ordering + metis * (needs_metis ? 1 : 0),
                   {.lookups = for_each_row * A.rows + 2 * entries, .dense_flops = flops});
}

}  // namespace

template <class T>
Matrix<T> whole_of(const char* call, const Matrix<T>& A, Triangle triangle) {
    if (triangle == Triangle::both) return A;
    const SystemMatrix<T> part = A;
    return SystemMatrix<T>::derive(
               {part},
               [=](bool /*plans*/) {
                   using Entries = DistributedCsr<T>;
                   const bool is_whole = require_triangle(call, A, triangle == Triangle::lower);
                   // Either way the pattern is the same, as later values need.
                   const T share = is_whole ? 0 : 1;
                   const Entries own = part.csr();
                   return Entries::sum(
                       1, own, share,
                       Entries::sum(1, own.adjoint(), -1,
                                    Derived<T>::on_diagonal(A.range(), A.diagonal())));
               })
        .block();
}

Work work_of_metis(double rows, double entries) {
    return {.lookups = 30 * rows * std::log2(rows + 1) + 5 * entries};
}

Effort effort_of_sparse_cholesky(const Sizes& A, const Config& config) {
    return effort_of_factors(A, config, 1);
}

Effort effort_of_sparse_lu(const Sizes& A, const Config& config) {
    // Pivots that leave the diagonal spoil the order.
    return effort_of_factors(A, config, A.has_full_diagonal ? 2 : 4);
}

Effort effort_of_direct(const Sizes& A, const Config& config) {
    return effort_of_factors(A, config, (A.is_hermitian ? 1 : 2) * (A.has_full_diagonal ? 1 : 2));
}

Effort effort_of_augmented_lu(const Sizes& A, const Config& /*config*/) {
    // The graph is taken for that of a 2-D mesh.
    Sizes system = A;
    system.fill = {10 * A.entries, 10 * A.entries * std::sqrt(A.entries)};
    return effort_of_factors(system, "sparse-lu(on_host=true)", 8);
}

#define KRYLITH_INSTANTIATE(T) template Matrix<T> whole_of(const char*, const Matrix<T>&, Triangle);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace detail

template <Scalar T>
SparseLu<T>::SparseLu(const Matrix<T>& A, const SparseDirectOptions& options)
    : Operator<T>(detail::sparse_factors("sparse-lu", A, detail::FactorForm::general, options)) {}

template <Scalar T>
SparseCholesky<T>::SparseCholesky(const Matrix<T>& A, const SparseDirectOptions& options)
    : Operator<T>(
          detail::sparse_factors("sparse-cholesky", A, detail::FactorForm::definite, options)) {}

template <Scalar T>
SparseLdl<T>::SparseLdl(const Matrix<T>& A, const SparseDirectOptions& options)
    : Operator<T>(detail::sparse_factors("sparse-ldl", A, detail::FactorForm::hermitian, options)) {
}

template <Scalar T>
Direct<T>::Direct(const Matrix<T>& A, const SparseDirectOptions& options)
    : Operator<T>(detail::cheapest_factors(A, options)) {}

KRYLITH_INSTANTIATE_CLASS(SparseLu);
KRYLITH_INSTANTIATE_CLASS(SparseCholesky);
KRYLITH_INSTANTIATE_CLASS(SparseLdl);
KRYLITH_INSTANTIATE_CLASS(Direct);

}  // namespace krylith
