// NVIDIA's cuDSS, on the matrix's GPU.

#include <map>

#include <krylith/cuda.hpp>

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
};

template <Scalar T>
class CudssFactorizer final : public Factorizer<T> {
    using Owner = std::shared_ptr<void>;

public:
    CudssFactorizer(const FactorRequest& request, const Csr<T>& A)
        : name_(request.name),
          definite_(request.definite),
          device_(A.pattern->device()),
          memory_(device_),
          pattern_(A.pattern),
          placeholders_(device_, pattern_->rows, 2) {
        if (pattern_->offsets.wide() || pattern_->columns.wide())
            refuse(name_, ": the matrix has ", pattern_->entries(),
                   " entries; expected fewer than 2^31");
        const CurrentGpu current(device_.ordinal());
        handle_ = own("cudssCreate", cudss_.create, cudss_.destroy);
        check(cudss_.set_stream(handle_.get(), cuda::stream(device_)), "cudssSetStream");
        const Cudss::MemoryHandler handler = memory_.handler();
        check(cudss_.set_memory_handler(handle_.get(), &handler), "cudssSetDeviceMemHandler");
        config_ = own("cudssConfigCreate", cudss_.create_config, cudss_.destroy_config);
        set(cudss_.deterministic_mode(), 1);
        set(Cudss::matching, request.definite || request.has_strong_diagonal
                                 ? Cudss::without_matching
                                 : cudss_.with_matching());
        if (definite_) set(cudss_.pivoting(), cudss_.without_pivoting());
        data_ = own(
            "cudssDataCreate", [&](void** data) { return cudss_.create_data(handle_.get(), data); },
            [handle = handle_, &cudss = cudss_](void* data) {
                cudss.destroy_data(handle.get(), data);
            });
        // In deterministic mode, the Cholesky of 0.7.1 never returns from a pivot that is not
        // positive. L D L^H does, and its signs tell as much.
        const auto sort = !definite_      ? Cudss::general
                          : is_complex<T> ? Cudss::hermitian
                                          : Cudss::symmetric;
        A_ = own(
            "cudssMatrixCreateCsr",
            [&](void** matrix) {
                return cudss_.create_csr(matrix, pattern_->rows, pattern_->entries(),
                                         pattern_->offsets.data(), pattern_->columns.data(),
                                         A.values.data(), cudss_type<T>, sort,
                                         request.definite ? Cudss::lower : Cudss::both);
            },
            cudss_.destroy_matrix);
        b_ = one_column(0);
        x_ = one_column(1);
        execute(Cudss::analysis, "analysis");
        // The lasting bytes on the device come first, and then their peak.
        std::int64_t estimates[16]{};
        get(cudss_.memory_estimates(), estimates);
        require_room(request, static_cast<double>(estimates[1]), "on the GPU");
    }
    ~CudssFactorizer() override {
        // Work in flight still uses what the handles free. A fault is the next caller's to report.
        const CurrentGpu current(device_.ordinal());
        cudaStreamSynchronize(cuda::stream(device_));
    }

    bool factorize(const Csr<T>& A) override {
        const CurrentGpu current(device_.ordinal());
        check(cudss_.set_values(A_.get(), A.values.data()), "cudssMatrixSetValues");
        point_at(placeholders_.column(0), placeholders_.column(1));
        execute(Cudss::factorization, "factorization");
        int info = 0;
        get(Cudss::info, info);
        if (info == 0) return !definite_ || has_positive_pivots();
        // It reports any fault on the device there, and only a row's number is a pivot's.
        cuda::check(cudaStreamSynchronize(cuda::stream(device_)), "the factorization of cuDSS");
        if (info < 0 || info > pattern_->rows)
            throw Error(
                Error::Kind::device,
                text(name_, ": the factorization of cuDSS failed on the GPU, with the code ",
                     info));
        const int none = 0;
        check(cudss_.set_data(handle_.get(), data_.get(), Cudss::info, &none, sizeof none),
              "cudssDataSet");
        return false;
    }
    bool has_adjoint() const override { return false; }

    /// cuDSS repeats its bits only with one column at a time.
    void solve(const View<const T>& b, const View<T>& x, bool /*adjoint*/) override {
        const CurrentGpu current(device_.ordinal());
        for (Index j = 0; j < b.cols(); ++j) {
            point_at(b.column(j), x.column(j));
            execute(Cudss::solution, "solve");
        }
    }

    std::string describe() const override {
        return text("cuDSS ", cudss_.major, ".", cudss_.minor, ".", cudss_.patch, " on the GPU");
    }
    std::size_t device_bytes() const override { return memory_.bytes(); }

private:
    bool has_positive_pivots() const {
        int positive_and_negative[2]{};
        get(Cudss::inertia, positive_and_negative);
        return positive_and_negative[0] == pattern_->rows;
    }
    void check(int status, const char* call) const {
        if (status == Cudss::success) return;
        const auto kind = status == Cudss::allocation_failed ? Error::Kind::out_of_memory
                          : status == Cudss::not_supported   ? Error::Kind::bad_input
                                                             : Error::Kind::device;
        throw Error(kind, text(name_, ": ", call, " of cuDSS failed with status ", status));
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
    Owner one_column(Index which) {
        return own(
            "cudssMatrixCreateDn",
            [&](void** matrix) {
                return cudss_.create_dense(matrix, pattern_->rows, 1, pattern_->rows,
                                           placeholders_.column(which).data(), cudss_type<T>,
                                           Cudss::column_major);
            },
            cudss_.destroy_matrix);
    }
    void point_at(const View<const T>& b, const View<T>& x) const {
        check(cudss_.set_values(b_.get(), b.data()), "cudssMatrixSetValues");
        check(cudss_.set_values(x_.get(), x.data()), "cudssMatrixSetValues");
    }
    void set(int setting, int value) const {
        check(cudss_.set_config(config_.get(), setting, &value, sizeof value), "cudssConfigSet");
    }
    template <class Value>
    void get(int result, Value& value) const {
        std::size_t written = 0;
        check(cudss_.get_data(handle_.get(), data_.get(), result, &value, sizeof value, &written),
              "cudssDataGet");
    }
    void execute(Cudss::Phase phase, const char* what) const {
        check(cudss_.execute(handle_.get(), phase, config_.get(), data_.get(), A_.get(), x_.get(),
                             b_.get()),
              what);
    }

    const Cudss& cudss_ = *Cudss::loaded();
    const char* name_;
    bool definite_;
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
