// NVIDIA's cuDSS, on the matrix's GPU.

#include <map>

#include <krylith/cuda.hpp>
#include <krylith/interruption.hpp>

#include "solvers/auto/effort.hpp"
#include "solvers/direct/cudss_library.hpp"
#include "solvers/direct/factorizer.hpp"

namespace krylith::detail {
namespace {

template <Scalar T>
constexpr cudaDataType cudss_type = std::same_as<T, float>    ? CUDA_R_32F
                                    : std::same_as<T, double> ? CUDA_R_64F
                                    : sizeof(T) == 8          ? CUDA_C_32F
                                                              : CUDA_C_64F;

/// Gives cuDSS the device's own memory, so that it counts, and comes from the user's allocator.
class CudssMemory {
public:
    explicit CudssMemory(Device device) : device_(std::move(device)) {}

    Cudss::MemoryHandler handler() { return {this, allocate, release, "krylith"}; }
    std::size_t bytes() const {
        std::size_t sum = 0;
        for (const auto& [address, buffer] : buffers_) sum += buffer.bytes();
        return sum;
    }
    bool has_run_out() const { return has_run_out_; }

private:
    static int allocate(void* context, void** memory, std::size_t bytes,
                        cudaStream_t /*stream*/) noexcept {
        auto& self = *static_cast<CudssMemory*>(context);
        // cuDSS asks for 0 bytes too, and fails unless it gets a null pointer.
        *memory = nullptr;
        if (bytes == 0) return 0;
        try {
            Buffer buffer(self.device_, static_cast<Index>(bytes), 1);
            *memory = buffer.data();
            self.buffers_.emplace(*memory, std::move(buffer));
            return 0;
        } catch (const std::exception&) {
            self.has_run_out_ = true;
            return cudaErrorMemoryAllocation;
        }
    }
    static int release(void* context, void* memory, std::size_t /*bytes*/,
                       cudaStream_t /*stream*/) noexcept {
        static_cast<CudssMemory*>(context)->buffers_.erase(memory);
        return 0;
    }

    Device device_;
    std::map<void*, Buffer> buffers_;
    bool has_run_out_ = false;
};

template <Scalar T>
class CudssFactorizer final : public Factorizer<T> {
    using Owner = std::shared_ptr<void>;

public:
    CudssFactorizer(const FactorRequest& request, const Csr<T>& A)
        : request_(request),
          device_(A.pattern->device()),
          memory_(device_),
          pattern_(A.pattern),
          placeholders_(device_, pattern_->rows, 2) {
        if (pattern_->offsets.wide() || pattern_->columns.wide())
            refuse(request.name, ": the matrix has ", pattern_->entries(),
                   " entries; expected fewer than 2^31");
        const CurrentGpu current(device_.ordinal());
        handle_ = own("cudssCreate", cudss_.create, cudss_.destroy);
        check(cudss_.set_stream(handle_.get(), cuda::stream(device_)), "cudssSetStream");
        if (!cudss_.threading_layer.empty())
            check(cudss_.set_threading_layer(handle_.get(), cudss_.threading_layer.c_str()),
                  "cudssSetThreadingLayer");
        const Cudss::MemoryHandler handler = memory_.handler();
        check(cudss_.set_memory_handler(handle_.get(), &handler), "cudssSetDeviceMemHandler");
        config_ = own("cudssConfigCreate", cudss_.create_config, cudss_.destroy_config);
        const bool is_general = request.form == FactorForm::general;
        set(Cudss::deterministic_mode, 1);
        set(Cudss::pivot_floor, request.pivot_floor);
        set(Cudss::tree_levels, Dissection::levels);
        set(Cudss::matching, !request.matches ? Cudss::without_matching
                             : is_general     ? Cudss::matching_by_product
                                              : Cudss::automatic_matching);
        // The signs of L D L^H tell whether a matrix is definite, and how far it is from that.
        if (request.form == FactorForm::definite) set(Cudss::pivoting, Cudss::without_pivoting);
        A_ = own(
            "cudssMatrixCreateCsr",
            [&](void** matrix) {
                return cudss_.create_csr(matrix, pattern_->rows, pattern_->rows,
                                         pattern_->entries(), pattern_->offsets.data(), nullptr,
                                         pattern_->columns.data(), A.values.data(), CUDA_R_32I,
                                         CUDA_R_32I, cudss_type<T>,
                                         is_general                        ? Cudss::general
                                         : is_complex<T> && is_hermitian() ? Cudss::hermitian
                                                                           : Cudss::symmetric,
                                         is_general ? Cudss::both : Cudss::lower, Cudss::from_zero);
            },
            cudss_.destroy_matrix);
        b_ = dense(placeholders_.column(0));
        x_ = dense(placeholders_.column(1));
        choose_order();
        // The lasting bytes on the device come first, and then their peak.
        require_room(
            request,
            static_cast<double>(get<std::array<std::int64_t, 16>>(Cudss::memory_estimates)[1]),
            "on the GPU");
    }
    ~CudssFactorizer() override {
        // Work in flight still uses what the handles free. A fault is the next caller's to report.
        const CurrentGpu current(device_.ordinal());
        cudaStreamSynchronize(cuda::stream(device_));
    }

    bool factorize(const Csr<T>& A) override {
        const CurrentGpu current(device_.ordinal());
        check(cudss_.set_values(A_.get(), A.values.data()), "cudssMatrixSetValues");
        return factorize_again();
    }
    bool factorize_again() {
        point_at(placeholders_.column(0), placeholders_.column(1));
        execute(Cudss::factorization, "factorization");
        const int info = get<int>(Cudss::info);
        raised_ = info == 0 ? get<int>(Cudss::raised_pivots) : 0;
        if (info == 0) return request_.form != FactorForm::definite || signs()[0] == pattern_->rows;
        // It reports any fault on the device there, and only a row's number is a pivot's.
        cuda::check(cudaStreamSynchronize(cuda::stream(device_)), "the factorization of cuDSS");
        if (info < 0 || info > pattern_->rows)
            throw Error(
                Error::Kind::device,
                text(request_.name,
                     ": the factorization of cuDSS failed on the GPU, with the code ", info));
        const int none = 0;
        give(Cudss::info, std::span(&none, 1));
        return false;
    }

    /// Any order of pivots is stable for a definite matrix.
    bool is_stable() const override {
        const CurrentGpu current(device_.ordinal());
        return request_.form == FactorForm::definite ||
               (is_hermitian() && std::ranges::max(signs()) == pattern_->rows && raised_ == 0);
    }

    Index raised_pivots() const override { return raised_; }

    /// cuDSS does not tell which rows an LU has swapped, nor how a matching has scaled the pivots.
    PivotSummary pivots() const override {
        const CurrentGpu current(device_.ordinal());
        if (raised_ > 0 || request_.form == FactorForm::general || request_.matches) return {};
        std::vector<T> diagonal(pattern_->rows);
        fetch(Cudss::diagonal, std::span(diagonal));
        PivotSummary found = summary_of_pivots<T>(diagonal);
        if (is_hermitian()) {
            found.negative = signs()[1];
            found.sign = *found.negative % 2 == 0 ? 1 : -1;
        }
        return found;
    }

    void solve(const View<const T>& b, const View<T>& x, bool transposed) override {
        const CurrentGpu current(device_.ordinal());
        if (!takes_panels_ && b.cols() >= least_panel &&
            (in_blocks_ += b.cols()) > columns_to_switch)
            switch_to_panels();
        const bool is_panel = takes_panels_ && b.cols() > 1;
        set(Cudss::solve_mode, transposed ? Cudss::transposed : 0);
        if (is_panel) execute(Cudss::solution, "solve", dense(b), dense(x));
        for (Index j = 0; !is_panel && j < b.cols(); ++j) {
            point_at(b.column(j), x.column(j));
            execute(Cudss::solution, "solve");
        }
        set(Cudss::solve_mode, 0);
    }

    std::string describe() const override {
        return text("cuDSS ", cudss_.major, ".", cudss_.minor, ".", cudss_.patch,
                    " on the GPU, ordered by ",
                    request_.order                   ? "Krylith's nested dissection"
                    : cudss_.threading_layer.empty() ? "cuDSS without its threading layer"
                                                     : "cuDSS",
                    request_.matches ? " after a matching" : "", ", with ", entries_,
                    " entries in the factors",
                    raised_ > 0 ? text(" and ", raised_, " raised pivots") : "",
                    takes_panels_ ? ", for panels of columns and without repeatable bits" : "");
    }
    std::size_t device_bytes() const override { return memory_.bytes(); }

private:
    /// So many substitutions cost about as much as an analysis and a factorization.
    static constexpr Index least_panel = 4, columns_to_switch = 64;

    /// cuDSS repeats its bits only with one column at a time, and its analysis fixes that choice.
    void switch_to_panels() {
        Interruption::poll_active();
        in_blocks_ = 0;
        point_at(placeholders_.column(0), placeholders_.column(1));
        // A pivot that only just served may fail under other rounding.
        for (const bool panels : {true, false}) {
            set(Cudss::deterministic_mode, panels ? 0 : 1);
            takes_panels_ = panels;
            analyse(request_.order.get());
            if (factorize_again()) return;
            in_blocks_ = std::numeric_limits<Index>::min();
        }
        refuse_for(Error::Cause::singular, "cuDSS could not factor again for many columns");
    }

    bool is_hermitian() const {
        return request_.form == FactorForm::hermitian || request_.form == FactorForm::definite;
    }
    /// The counts of the positive and the negative pivots.
    std::array<int, 2> signs() const { return get<std::array<int, 2>>(Cudss::inertia); }

    /// A graph that is no mesh may suit cuDSS's ordering better, which is tried if that could pay.
    void choose_order() {
        const Dissection* order = request_.order.get();
        const auto entries = static_cast<double>(pattern_->entries());
        const bool compares =
            order != nullptr && !order->has_small_separators &&
            seconds_on_gpu({.dense_flops = 2 * order->fill.flops}) >
                seconds_on_host(work_of_metis(static_cast<double>(pattern_->rows), entries));
        if (compares) {
            Interruption::poll_active();
            analyse(nullptr);
            const double own_flops = (is_complex<T> ? 4 : 1) *
                                     (request_.form == FactorForm::general ? 2 : 1) *
                                     order->fill.flops;
            if (static_cast<double>(get<std::int64_t>(Cudss::flops)) < own_flops)
                return request_.order.reset();
        }
        Interruption::poll_active();
        analyse(order);
    }
    void analyse(const Dissection* order) {
        data_.reset();
        data_ = own(
            "cudssDataCreate", [&](void** data) { return cudss_.create_data(handle_.get(), data); },
            [handle = handle_, &cudss = cudss_](void* data) {
                cudss.destroy_data(handle.get(), data);
            });
        if (order != nullptr) {
            give(Cudss::user_order, std::span(order->order));
            give(Cudss::user_tree, std::span(order->tree));
        }
        execute(Cudss::analysis, "analysis");
        entries_ = get<std::int64_t>(Cudss::factor_entries);
    }

    void check(int status, const char* call) const {
        if (status == Cudss::success) return;
        // What it needs beyond the memory that it asks for, as for cuBLAS, fails under other
        // statuses.
        std::size_t free = 0, total = 0;
        const bool is_full = cudaMemGetInfo(&free, &total) == cudaSuccess && free < (200 << 20);
        const auto kind = status == Cudss::allocation_failed || memory_.has_run_out() || is_full
                              ? Error::Kind::out_of_memory
                          : status == Cudss::not_supported ? Error::Kind::bad_input
                                                           : Error::Kind::device;
        throw Error(kind, text(request_.name, ": ", call, " of cuDSS failed with status ", status,
                               kind == Error::Kind::out_of_memory ? ", out of memory" : ""));
    }
    template <class Create, class Destroy>
    Owner own(const char* call, const Create& create, Destroy destroy) const {
        void* object = nullptr;
        check(create(&object), call);
        return Owner(object, [destroy, ordinal = device_.ordinal()](void* owned) {
            const CurrentGpu current(ordinal);
            destroy(owned);
        });
    }
    Owner dense(const View<const T>& columns) const {
        return own(
            "cudssMatrixCreateDn",
            [&](void** matrix) {
                return cudss_.create_dense(matrix, columns.rows(), columns.cols(),
                                           std::max(columns.rows(), columns.col_stride()),
                                           const_cast<T*>(columns.data()), cudss_type<T>,
                                           Cudss::column_major);
            },
            cudss_.destroy_matrix);
    }
    void point_at(const View<const T>& b, const View<T>& x) const {
        check(cudss_.set_values(b_.get(), b.data()), "cudssMatrixSetValues");
        check(cudss_.set_values(x_.get(), x.data()), "cudssMatrixSetValues");
    }
    template <class Value>
    void set(Cudss::Setting setting, Value value) const {
        check(cudss_.set_config(config_.get(), setting, &value, sizeof value), "cudssConfigSet");
    }
    void give(Cudss::Datum datum, std::span<const int> values) const {
        check(
            cudss_.set_data(handle_.get(), data_.get(), datum, values.data(), values.size_bytes()),
            "cudssDataSet");
    }
    template <class Value>
    void fetch(Cudss::Datum datum, std::span<Value> values) const {
        std::size_t written = 0;
        check(cudss_.get_data(handle_.get(), data_.get(), datum, values.data(), values.size_bytes(),
                              &written),
              "cudssDataGet");
    }
    template <class Value>
    Value get(Cudss::Datum datum) const {
        Value value{};
        fetch(datum, std::span(&value, 1));
        return value;
    }
    void execute(Cudss::Phase phase, const char* what) const { execute(phase, what, b_, x_); }
    void execute(Cudss::Phase phase, const char* what, const Owner& b, const Owner& x) const {
        check(cudss_.execute(handle_.get(), phase, config_.get(), data_.get(), A_.get(), x.get(),
                             b.get()),
              what);
    }

    const Cudss& cudss_ = *Cudss::loaded();
    FactorRequest request_;
    Index entries_ = 0, raised_ = 0;
    /// The columns that came in blocks, and were solved one by one.
    Index in_blocks_ = 0;
    bool takes_panels_ = false;
    Device device_;
    CudssMemory memory_;
    std::shared_ptr<const Pattern> pattern_;
    /// Every phase wants a b and an x.
    MultiVector<T> placeholders_;
    Owner handle_, config_, data_, A_, b_, x_;
};

}  // namespace

template <Scalar T>
std::unique_ptr<Factorizer<T>> make_cudss_factorizer(const FactorRequest& request,
                                                     const Csr<T>& A) {
    return std::make_unique<CudssFactorizer<T>>(request, A);
}

#define KRYLITH_INSTANTIATE(T)                                                          \
    template std::unique_ptr<Factorizer<T>> make_cudss_factorizer(const FactorRequest&, \
                                                                  const Csr<T>&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
