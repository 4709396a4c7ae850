// MUMPS on the host (Amestoy, Duff, L'Excellent and Koster, "A fully asynchronous multifrontal
// solver using distributed dynamic scheduling", 2001). Debian's has no METIS, so that order is
// given to it.

#include <krylith/algebra.hpp>
#include <krylith/interruption.hpp>

#include "formats/ordering/metis.hpp"
#include "solvers/auto/effort.hpp"
#include "solvers/direct/factorizer.hpp"
#include "solvers/direct/mumps_library.hpp"

namespace krylith::detail {
namespace {

/// MUMPS has no L D L^H. A complex Hermitian matrix is therefore factored as the real symmetric one
/// of twice the order, with a `Stored` type that is real. That takes the time and the memory of its
/// LU, and has each eigenvalue twice.
template <Scalar T, Scalar Stored>
class MumpsFactorizer final : public Factorizer<T> {
    using Library = Mumps<Stored>;
    static constexpr int parts = std::same_as<T, Stored> ? 1 : 2;

public:
    MumpsFactorizer(FactorRequest request, const Csr<T>& A)
        : request_(std::move(request)),
          pattern_(A.pattern),
          order_(static_cast<int>(parts * pattern_->rows)) {
        if (!Neighbours::can_hold(order_, Index{parts * parts} * pattern_->entries()))
            refuse(request_.name, ": the matrix has ", pattern_->entries(),
                   " entries; expected fewer than 2^", parts == 1 ? 30 : 28);
        rows_ = coordinates(true);
        columns_ = coordinates(false);
        take_values(A);
        analyse();
    }

    bool factorize(const Csr<T>& A) override {
        const bool is_new = std::exchange(has_factored_, true);
        take_values(A);
        int status = factor_in_own_space();
        // Pivots that were delayed need more room than the analysis foresaw.
        for (bool may_match = is_new && is_matched_; status == -8 || status == -9;) {
            Interruption::poll_active();
            if (std::exchange(may_match, false)) {
                analyse();
            } else {
                spare_percent() = 2 * spare_percent() + 100;
                require_room(request_, bytes(), "on the host");
            }
            status = factor_in_own_space();
        }
        if (status == -10 || status == -6) return false;
        check(status, "factorization");
        if (mumps_->infog(28) > 0) return false;
        return request_.form != FactorForm::definite || mumps_->infog(12) == 0;
    }
    bool is_stable() const override { return true; }

    PivotSummary pivots() const override {
        const std::complex<double> mantissa(mumps_->rinfog(12),
                                            is_complex<Stored> ? mumps_->rinfog(13) : 0);
        PivotSummary found{
            .log_size = (std::log(std::abs(mantissa)) + mumps_->infog(34) * std::log(2.0)) / parts};
        if (request_.form == FactorForm::definite || request_.form == FactorForm::hermitian) {
            found.negative = mumps_->infog(12) / parts;
            found.sign = *found.negative % 2 == 0 ? 1 : -1;
        } else {
            found.sign = mantissa / std::abs(mantissa) * sign_of_matching();
        }
        return found;
    }

    void solve(const View<const T>& b, const View<T>& x, bool transposed) override {
        const Index rows = pattern_->rows, count = b.cols();
        if (count == 0) return;
        staged_.resize(rows * count);
        const bool on_gpu = pattern_->device().is_cuda();
        const auto staged = [&] {
            return View<T>(pattern_->device(), staged_.data(), rows, count);
        };
        on_gpu ? krylith::download(b, staged_.data(), rows) : copy(b, staged());
        if (transposed) permute_staged(true);
        mumps_->icntl(9) = transposed ? 0 : 1;
        (*mumps_)->rhs = Library::numbers(reinterpret_cast<Stored*>(staged_.data()));
        (*mumps_)->nrhs = static_cast<int>(count);
        (*mumps_)->lrhs = order_;
        check(mumps_->run(Library::solution), "solve");
        if (!transposed) permute_staged(false);
        on_gpu ? krylith::upload(staged_.data(), rows, x) : copy(staged(), x);
    }

    std::string describe() const override {
        return text("MUMPS " MUMPS_VERSION " on the host, ordered by ",
                    places_.empty() ? "minimum degree" : "METIS",
                    is_matched_ ? " after a matching" : "", ", with ",
                    static_cast<Index>(Library::count(mumps_->infog(29))),
                    " entries in the factors");
    }
    std::optional<std::string> warning() const override {
        if (!lacks_metis_) return std::nullopt;
        return text(request_.name,
                    " ordered by minimum degree, which is slow for this matrix, since ",
                    metis_is_missing);
    }
    std::size_t device_bytes() const override {
        return pattern_->device().is_cuda() ? 0 : static_cast<std::size_t>(bytes());
    }

private:
    /// The host's arrays have huge pages, and this one lasts through a refresh. In memory of its
    /// own, MUMPS spends a tenth of its time on page faults.
    int factor_in_own_space() {
        const auto wanted = static_cast<Index>(numbers_in_space()) + 1;
        const bool counts_millions = wanted > INT32_MAX;
        const Index unit = counts_millions ? 1'000'000 : 1, count = (wanted + unit - 1) / unit;
        if (space_.size() != count * unit) {
            space_ = kernels::Array<Stored>(space_.device());
            space_ = kernels::Array<Stored>(space_.device(), count * unit);
        }
        (*mumps_)->wk_user = Library::numbers(space_.data());
        (*mumps_)->lwk_user = static_cast<int>(counts_millions ? -count : count);
        return mumps_->run(Library::factorization);
    }

    void take_values(const Csr<T>& A) {
        values_.resize(parts * parts * pattern_->entries());
        T* const given = reinterpret_cast<T*>(values_.data());
        download(pattern_->device(), {given, A.values.data(), A.values.bytes()});
        if constexpr (parts == 2) {
            for (Index k = pattern_->entries(); k-- > 0;) {
                const T z = given[k];
                // The block of a diagonal entry gets no upper corner, since MUMPS would add it to
                // the lower.
                const bool is_diagonal = rows_[4 * k] == columns_[4 * k];
                std::ranges::copy(std::array{z.real(), is_diagonal ? 0 : -z.imag(),
                                             is_diagonal ? 0 : z.imag(), z.real()},
                                  &values_[4 * k]);
            }
        }
    }

    /// The entries' columns, or with `of_rows` their rows.
    std::vector<int> coordinates(bool of_rows) const {
        const std::vector<Index> offsets = pattern_->offsets.to_host();
        std::vector<int> own(pattern_->entries()), all;
        if (!of_rows)
            download(pattern_->device(),
                     {own.data(), pattern_->columns.data(), pattern_->columns.bytes()});
        for (int row = 0; of_rows && row < pattern_->rows; ++row)
            std::fill(&own[offsets[row]], own.data() + offsets[row + 1], row);
        all.reserve(parts * parts * own.size());
        for (const int index : own) {
            for (int k = 0; k < parts * parts; ++k)
                all.push_back(parts * index + (of_rows ? k / parts : k % parts) + 1);
        }
        return all;
    }

    /// METIS takes longer than minimum degree, and so orders only where the factors are dear.
    void analyse() {
        if (!matching_.empty()) columns_ = coordinates(false);
        matching_.clear();
        places_.clear();
        Neighbours graph(*pattern_);
        const auto entries = static_cast<double>(graph.columns.size());
        is_matched_ = request_.matches && (graph.symmetry < 0.8 || has_mostly_weak_diagonal());
        const double metis = seconds_on_host(work_of_metis(graph.order(), entries));
        const auto seconds_for = [](double flops) {
            return seconds_on_host({.dense_flops = (is_complex<Stored> ? 4 : 1) * flops});
        };
        const double times = (request_.form == FactorForm::general ? 2 : 1) * parts * parts * parts;
        const auto cheaply =
            graph.has_hubs() ? Library::minimum_degree_with_dense_rows : Library::minimum_fill;
        // The guess is far too high for some graphs, but METIS suits those too.
        const bool is_clear =
            !is_matched_ && seconds_for(times * guess_fill(graph).flops) > 3 * metis;
        if (!is_clear) analyse_with(cheaply);
        if (is_clear || seconds_for(mumps_->rinfog(1)) > 3 * metis) {
            if (is_matched_ && (*mumps_)->uns_perm != nullptr) graph = adopt_matching();
            const std::optional<std::vector<int>> places = places_by_metis(graph);
            lacks_metis_ = !places;
            for (int k = 0; places && k < order_; ++k)
                places_.push_back(parts * (*places)[k / parts] + k % parts + 1);
            if (places || is_clear || !matching_.empty())
                analyse_with(places ? Library::given : cheaply);
        }
        require_room(request_, bytes(), "on the host");
    }

    void analyse_with(typename Library::Ordering ordering) {
        Interruption::poll_active();
        mumps_.reset();
        mumps_ =
            std::make_unique<Library>(request_.form == FactorForm::general    ? Library::unsymmetric
                                      : request_.form == FactorForm::definite ? Library::definite
                                                                              : Library::symmetric,
                                      order_, rows_, columns_);
        Library& mumps = *mumps_;
        mumps->a = Library::numbers(values_.data());
        mumps->perm_in = places_.data();
        mumps.icntl(7) = ordering;
        const bool matches = is_matched_ && matching_.empty() && ordering != Library::given;
        mumps.icntl(6) = matches ? 5 : 0;
        // The matrix is equilibrated already.
        mumps.icntl(8) = 0;
        // Least squares shifts its null vectors by little more than rounding, which growth would
        // hide.
        if (request_.matches) mumps->cntl[0] = 0.1F;
        // A constraint that repeats another leaves a pivot of rounding squared, which counts as
        // zero.
        if (request_.form == FactorForm::hermitian || request_.form == FactorForm::symmetric) {
            mumps.icntl(24) = 1;
            mumps->cntl[2] = -std::numeric_limits<Real<T>>::epsilon() / 256;
        }
        mumps.icntl(12) = 1;
        mumps.icntl(33) = 1;
        spare_percent() = usual_spare;
        const int status = mumps.run(Library::analysis);
        // No matching exists, so the matrix is singular, as the factorization will find.
        if (status == -6 && std::exchange(is_matched_, false)) return analyse_with(ordering);
        check(status, "analysis");
        Interruption::poll_active();
    }

    bool has_mostly_weak_diagonal() const {
        Index strong = 0;
        for (std::size_t k = 0; k < rows_.size(); ++k)
            strong += rows_[k] == columns_[k] && std::abs(values_[k]) > 0.01 ? 1 : 0;
        return 2 * strong < order_;
    }

    /// MUMPS does not match under a given order, so the columns are moved here. Returns the new
    /// graph.
    Neighbours adopt_matching() {
        matching_.assign((*mumps_)->uns_perm, (*mumps_)->uns_perm + order_);
        std::vector<int> place(order_);
        for (int k = 0; k < order_; ++k) place[--matching_[k]] = k;
        std::vector<int> starts(order_ + 1), sorted;
        for (std::size_t k = 0; k < rows_.size(); ++k) {
            sorted.push_back(place[columns_[k] - 1]);
            columns_[k] = sorted.back() + 1;
            starts[rows_[k]] = static_cast<int>(k) + 1;
        }
        for (int row = 0; row < order_; ++row)
            std::sort(sorted.begin() + starts[row], sorted.begin() + starts[row + 1]);
        return {starts, sorted};
    }

    void permute_staged(bool gathers) {
        for (auto column = staged_.begin(); !matching_.empty() && column != staged_.end();
             column += order_) {
            spare_.assign(column, column + order_);
            for (int k = 0; k < order_; ++k)
                column[gathers ? k : matching_[k]] = spare_[gathers ? matching_[k] : k];
        }
    }

    double sign_of_matching() const {
        std::vector<int> rest = matching_;
        double sign = 1;
        for (int k = 0; k < std::ssize(rest); ++k) {
            for (; rest[k] != k; sign = -sign) std::swap(rest[k], rest[rest[k]]);
        }
        return sign;
    }

    int& spare_percent() const { return mumps_->icntl(14); }
    double with_spare(int estimate) const {
        return Library::count(estimate) * (100 + spare_percent()) / (100 + usual_spare);
    }
    /// The work space of the factorization, which holds the factors.
    double numbers_in_space() const { return with_spare((*mumps_)->info[7]); }
    double bytes() const {
        return numbers_in_space() * sizeof(Stored) + with_spare((*mumps_)->info[6]) * sizeof(int);
    }
    void check(int status, const char* phase) const {
        if (status < 0)
            refuse(request_.name, ": the ", phase, " of MUMPS failed with status ", status, ", ",
                   mumps_->infog(2));
    }

    static constexpr int usual_spare = 20;

    FactorRequest request_;
    std::shared_ptr<const Pattern> pattern_;
    int order_;
    std::vector<int> rows_, columns_;
    std::vector<Stored> values_;
    /// METIS's place for each row, and for each column that MUMPS sees, which of A's it is.
    std::vector<int> places_, matching_;
    bool is_matched_ = false, lacks_metis_ = false, has_factored_ = false;
    kernels::Array<Stored> space_{Device::host()};
    std::unique_ptr<Library> mumps_;
    std::vector<T> staged_, spare_;
};

}  // namespace

template <Scalar T>
std::unique_ptr<Factorizer<T>> make_mumps_factorizer(const FactorRequest& request,
                                                     const Csr<T>& A) {
    if (request.form == FactorForm::hermitian || request.form == FactorForm::definite)
        return std::make_unique<MumpsFactorizer<T, Real<T>>>(request, A);
    return std::make_unique<MumpsFactorizer<T, T>>(request, A);
}

#define KRYLITH_INSTANTIATE(T)                                                          \
    template std::unique_ptr<Factorizer<T>> make_mumps_factorizer(const FactorRequest&, \
                                                                  const Csr<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
