#include <fmt/format.h>

#include <algorithm>
#include <thread>

#include "cli/bench/dense_vendor.hpp"
#include "cli/patterns.hpp"
#include "cli/settings.hpp"

#include "cli/world.hpp"

namespace krylith::cli {
namespace {

using Call = std::function<void()>;

struct Task {
    const char* name;
    /// The default order on a GPU.
    Index order;
};

constexpr Task tasks[] = {{"gemm-pageable", 16384}, {"gemm-pinned", 16384}, {"symm", 9000},
                          {"getrf", 32768},         {"potrf", 32768},       {"gemm-device", 8192},
                          {"getrf-device", 16384},  {"potrf-device", 16384}};
constexpr Index order_on_host = 1000;
/// A smaller matrix gets no cap by default: a quarter of it would hardly hold the workspace.
constexpr std::size_t least_capped_bytes = std::size_t{1} << 30;

/// One task, at one size and in one type.
template <Scalar T>
class DenseBench {
    using Vector = typename HostDense<T>::Vector;

public:
    DenseBench(const Settings& settings, const Device& device, Results& results, std::string task,
               Index order)
        : settings_(settings),
          device_(device),
          results_(results),
          task_(std::move(task)),
          order_(order),
          pinned_(device.is_cuda() && (task_ == "gemm-pinned" || task_.ends_with("trf"))),
          resident_(task_.ends_with("-device")) {}

    void run() {
        results_.announce(task_ + ": making the matrices");
        task_.find("trf") == std::string::npos ? multiply() : factor();
    }

private:
    void multiply() {
        const bool symmetric = task_ == "symm";
        const Index cols = symmetric ? order_ * 4 / 3 : order_;
        describe(cols, 2 * static_cast<double>(cols));
        const HostDense<T> A(order_, order_, pinned_), B(order_, cols, pinned_),
            C(order_, cols, pinned_);
        A.fill(symmetric ? Shape::symmetric : Shape::general, 1);
        B.fill(Shape::general, 2);
        const Vector expected = A.times(B.times(B.probe()));
        is_right_ = [&] { return C.agree(expected, C.times(C.probe()), std::sqrt(order_)); };
        if (resident_) return multiply_resident(A, B, C);

        before_method_ = [&] { C.fill_with_nan(); };
        race_tiled(0, [&](const tiled::Context& context) {
            symmetric
                ? tiled::symm(context, Side::left, Uplo::lower, 1, A.view(), B.view(), 0, C.view())
                : tiled::gemm(context, Op::none, Op::none, 1, A.view(), B.view(), 0, C.view());
        });
        if constexpr (with_cuda) {
            if (device_.is_cuda())
                race_cublas_xt(DenseVendor<T>::cublas_xt(device_, symmetric, A, B, C), cols);
        }
        if (device_.is_cuda() && !symmetric) return;
        race(fmt::format("the host's BLAS, {} cores", std::thread::hardware_concurrency()),
             device_.is_cuda() ? Role::other : Role::baseline, [&] {
                 symmetric ? blas::symm(Side::left, Uplo::lower, 1, A.view(), B.view(), 0, C.view())
                           : blas::gemm(Op::none, Op::none, 1, A.view(), B.view(), 0, C.view());
             });
    }

    void multiply_resident(const HostDense<T>& A, const HostDense<T>& B, const HostDense<T>& C) {
        const MultiVector<T> a = uploaded(A), b = uploaded(B);
        MultiVector<T> c = zeros_like(b);
        before_method_ = [&] { fill(c, std::numeric_limits<Real<T>>::quiet_NaN()); };
        after_method_ = [&] { download(c, C.data(), order_); };
        race("krylith", Role::ours, [&] { blas::gemm(Op::none, Op::none, 1, a, b, 0, c); });
        if constexpr (with_cuda) {
            if (!device_.is_cuda()) return;
            const Contender<T> cublas =
                cublas_contender(DenseMatrix<T>(clone(a)), Op::none, order_);
            race(cublas.method, Role::baseline, cublas.set_up(b, c).multiply);
        }
    }

    void factor() {
        const bool lu = task_.starts_with("getrf");
        describe(order_, static_cast<double>(order_) * (lu ? 2 : 1) / 3);
        const HostDense<T> A(order_, order_, pinned_);
        Pivots pivots;
        before_call_ = [&] { A.fill(lu ? Shape::general : Shape::definite, 1); };
        before_call_();
        is_right_ = [&, image = A.times(A.probe())] {
            Vector expected = image;
            for (Index k = 0; k < std::ssize(pivots); ++k)
                std::swap(expected[k], expected.at(pivots[k]));
            return A.agree(expected,
                           A.times(A.times(A.probe(), lu ? Shape::upper : Shape::lower_adjoint),
                                   lu ? Shape::unit_lower : Shape::lower),
                           static_cast<double>(order_));
        };
        const auto in_place = [&](const View<T>& view) {
            lu ? void(pivots = blas::getrf(view)) : blas::potrf(Uplo::lower, view);
        };

        MultiVector<T> original(device_, 0), on_device(device_, 0);
        if (resident_) {
            original = uploaded(A);
            on_device = zeros_like(original);
            before_call_ = [&] { copy(original, on_device); };
            after_method_ = [&] { download(on_device, A.data(), order_); };
            race("krylith", Role::ours, [&] { in_place(on_device); });
        } else {
            race_tiled(A.bytes() >= least_capped_bytes ? A.bytes() / 4 : 0,
                       [&](const tiled::Context& context) {
                           lu ? void(pivots = tiled::getrf(context, A.view()))
                              : tiled::potrf(context, Uplo::lower, A.view());
                       });
            if (!device_.is_cuda())
                return race("the host's LAPACK", Role::baseline, [&] { in_place(A.view()); });
            on_device = MultiVector<T>(device_, order_, order_);
        }
        if constexpr (with_cuda) {
            if (!device_.is_cuda()) return;
            race(resident_ ? "cusolver" : "upload, cusolver, download", Role::baseline,
                 DenseVendor<T>::cusolver(on_device, lu ? &pivots : nullptr,
                                          resident_ ? nullptr : &A));
        }
    }

    void describe(Index cols, double flops_over_order_squared) {
        name_ = fmt::format("{} x {} {}", order_, cols, scalar_name<T>());
        flops_ = (is_complex<T> ? 4 : 1) * flops_over_order_squared *
                 static_cast<double>(order_ * order_);
    }
    MultiVector<T> uploaded(const HostDense<T>& host) const {
        MultiVector<T> copy(device_, host.rows(), host.cols());
        upload(host.data(), host.rows(), copy);
        return copy;
    }

    double free_gpu_bytes() const {
        if constexpr (with_cuda) {
            if (device_.is_cuda()) return free_bytes_of(device_);
        }
        return 0;
    }

    void race_tiled(std::size_t default_cap,
                    const std::function<void(const tiled::Context&)>& routine) {
        const std::size_t cap = settings_.cap > 0 ? settings_.cap : default_cap;
        const tiled::Context context({{{device_, cap}}, settings_.tile, settings_.timeline});
        const double free_before = free_gpu_bytes();
        Result result = measure("krylith tiled", Role::ours, [&] { routine(context); });
        const tiled::Usage usage = context.usage();
        if (result.timing) {
            result.note = fmt::format("tile {}, {}{:.1f} GB up, {:.1f} down", usage.tile,
                                      cap > 0 ? fmt::format("cap {:.2f} GB, ", 1e-9 * cap) : "",
                                      1e-9 * usage.uploaded_bytes, 1e-9 * usage.downloaded_bytes);
            // The pool keeps what it took, so this is the peak, with the vendor's code and handles.
            if (device_.is_cuda())
                result.note += fmt::format(", {:.2f} GB from the driver",
                                           1e-9 * (free_before - free_gpu_bytes()));
        }
        results_.add(std::move(result));
    }

    /// From one tile to ever more, until two sizes in a row are slower than the best.
    void race_cublas_xt(const std::function<void(Index, bool)>& multiply, Index longest) {
        results_.announce(fmt::format("{}, {}: the best tile size for cublasXt", name_, task_));
        multiply((longest + 1) / 2, false);
        Index best = longest;
        double least = INFINITY;
        for (Index parts = 1, slower = 0; parts <= 16 && slower < 2; ++parts) {
            const Index tile = (longest + parts * 128 - 1) / (parts * 128) * 128;
            double seconds = INFINITY;
            try {
                seconds = wall_seconds(device_, [&] { multiply(tile, false); });
            } catch (const Error&) {
                continue;  // Tiles this large may not fit.
            }
            slower = seconds < least ? 0 : slower + 1;
            if (seconds < least) best = tile;
            least = std::min(least, seconds);
        }
        race(fmt::format("cublasXt, tile {}", best), Role::baseline,
             [&] { multiply(best, false); });
        if (task_ == "gemm-pageable")
            race("cublasXt, pinning at each call", Role::other, [&] { multiply(best, true); });
    }

    void race(const std::string& method, Role role, const Call& call) {
        results_.add(measure(method, role, call));
    }

    /// What is neither ours nor a baseline takes long, and runs once.
    Result measure(const std::string& method, Role role, const Call& call) {
        results_.announce(fmt::format("{}, {}: {}", name_, task_, method));
        const auto once = [&] {
            before_call_();
            return 1e6 * wall_seconds(device_, call);
        };
        before_method_();
        Result result{name_,
                      task_,
                      method,
                      role,
                      role == Role::other ? Timing{once(), NAN} : median_of_batches(once),
                      flops_};
        after_method_();
        if (role == Role::other) result.note = "one run";
        if (is_right_()) return result;
        result.timing.reset();
        result.note = wrong_result;
        return result;
    }

    const Settings& settings_;
    const Device& device_;
    Results& results_;
    std::string task_, name_;
    Index order_;
    bool pinned_, resident_;
    double flops_ = 0;
    Call before_method_ = [] {}, before_call_ = [] {}, after_method_ = [] {};
    std::function<bool()> is_right_;
};

/// 0 stands for each task's own.
std::vector<Index> orders_of(const std::vector<std::string>& names) {
    std::vector<Index> orders;
    for (const std::string& name : names) {
        if (!name.starts_with("dense:"))
            detail::refuse("bench dense: the matrix is '", name, "'; expected dense:N");
        orders.push_back(Generator::parse(name)->size);
    }
    return orders.empty() ? std::vector<Index>{0} : orders;
}

}  // namespace

std::vector<std::string> dense_task_names() {
    std::vector<std::string> names;
    for (const Task& task : tasks) names.emplace_back(task.name);
    return names;
}

int run_bench_dense(const Settings& settings) {
    require_one_rank("bench dense");
    using enum ScalarName;
    const Device device = open_device(settings.device);
    const std::vector<Index> orders = orders_of(settings.matrices);
    Results results(settings.output(), device);
    for (const Index asked : orders) {
        for (const Task& task : tasks) {
            const std::string name = task.name;
            const bool by_default =
                device.is_cuda() || !(name.ends_with("-device") || name == "gemm-pinned");
            if (settings.tasks.empty()
                    ? !by_default
                    : std::count(settings.tasks.begin(), settings.tasks.end(), name) == 0)
                continue;
            const Index order = asked > 0 ? asked : device.is_cuda() ? task.order : order_on_host;
            for (const ScalarName scalar : {float32, float64, complex64, complex128}) {
                if (scalar != settings.scalar.value_or(name == "symm" ? scalar : float64)) continue;
                with_scalar(scalar, [&]<Scalar T>() {
                    DenseBench<T>(settings, device, results, name, order).run();
                });
                device.trim();
            }
        }
    }
    return results.print("Dense linear algebra") ? done : device_fault;
}

}  // namespace krylith::cli
