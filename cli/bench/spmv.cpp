#include <fmt/format.h>

#include <krylith/eigen/convert.hpp>
#include <krylith/formats/traffic.hpp>

#include "cli/bench/eigen_baseline.hpp"
#include "cli/bench/ranks.hpp"
#include "cli/bench/vendor.hpp"
#include "cli/bench/workload.hpp"
#include "cli/generate.hpp"
#include "cli/shares.hpp"
#include "cli/world.hpp"

namespace krylith::cli {
namespace {

std::vector<std::string> default_matrices(const Device& device) {
    const std::vector<std::string> full{"grid7:256", "grid27:160", "block3:72", "mesh:160",
                                        "rmat:22"};
    const std::vector<std::string> scaled_down{"grid7:96", "grid27:60", "block3:28", "mesh:72",
                                               "rmat:18"};
    std::vector<std::string> names;
    for (const std::string& name : device.is_cuda() ? full : scaled_down)
        names.insert(names.end(), {name + ":general", name});
    const std::string cloud = device.is_cuda() ? "cloud:128" : "cloud:56";
    names.insert(names.end(), {cloud + ":sorted", cloud});
    return names;
}

/// All that `bench spmv` does with one matrix.
template <Scalar T>
class ProductBench {
public:
    ProductBench(const Settings& settings, const Device& device, Results& results, std::string name)
        : settings_(settings), device_(device), results_(results), name_(std::move(name)) {}

    void run_sparse(const HostMatrix<T>& host) {
        const CsrMatrix<T> csr(to_device(device_, host, Format::csr));
        const CsrArrays<T> arrays{host.rows(),
                                  host.cols(),
                                  {host.outerIndexPtr(), host.rows() + 1},
                                  {host.innerIndexPtr(), host.nonZeros()},
                                  {host.valuePtr(), static_cast<std::size_t>(host.nonZeros())}};
        for (const Index columns : settings_.columns) {
            std::vector<Contender<T>> contenders;
            for (const Format format : {Format::automatic, Format::tiles, Format::sliced,
                                        Format::csr, Format::ell, Format::dense}) {
                const bool asked = settings_.format == Format::automatic
                                       ? format != Format::dense && format != Format::tiles
                                       : format == settings_.format;
                // On the host, the automatic format is the sliced one.
                if (!asked || (format == Format::automatic && !device_.is_cuda())) continue;
                contenders.push_back(
                    ours(format, contenders.empty() ? Role::ours : Role::other,
                         [&, format] { return to_device(device_, csr.arrays(), format); }));
            }
            if (columns > 1) contenders.push_back(on_row_major_vectors(contenders.front()));
            if (!device_.is_cuda()) {
                contenders.push_back(eigen_contender(host, settings_.op));
            } else if constexpr (with_cuda) {
                for (auto& baseline : cusparse_contenders(arrays, csr, settings_.op, columns))
                    contenders.push_back(std::move(baseline));
            }
            race(columns == 1 ? "spmv" : fmt::format("spmm{}", columns), host, host.nonZeros(),
                 columns, contenders);
        }
        if (settings_.setup) time_setup(host, csr);
    }

    void run_dense(const HostBlock<T>& host) {
        const DenseMatrix<T> dense = to_device(device_, host);
        for (const Index columns : settings_.columns) {
            std::vector<Contender<T>> contenders{
                ours(Format::dense, Role::ours, [&] { return Matrix<T>(dense); })};
            if (!device_.is_cuda()) {
                contenders.push_back(eigen_contender(host, settings_.op));
            } else if constexpr (with_cuda) {
                contenders.push_back(cublas_contender(dense, settings_.op, columns));
            }
            race(columns == 1 ? "gemv" : fmt::format("gemm{}", columns), host, host.size(), columns,
                 contenders);
        }
    }

private:
    Contender<T> ours(Format format, Role role, const std::function<Matrix<T>()>& make) const {
        return {std::string("krylith ") + to_string(format), role,
                [=, op = settings_.op](const View<const T>& x, const View<T>& y) {
                    std::optional<Matrix<T>> A;
                    double seconds = 0;
                    // The first round also loads the kernels and grows the memory pool.
                    for (int round = 0; round < 2; ++round) {
                        A.reset();
                        seconds = wall_seconds(x.device(),
                                               [&] { A.emplace(make()).prepare(op, x.cols()); });
                        // What the automatic format puts off is set-up too.
                        for (Index k = 0;
                             format == Format::automatic && k < detail::products_for_tiles; ++k)
                            A->apply(x, y, op);
                        seconds += wall_seconds(x.device(), [&] { A->prepare(op, x.cols()); });
                    }
                    return ReadyProduct<T>{[matrix = *A, op, x, y] { matrix.apply(x, y, op); },
                                           static_cast<Index>(A->stored_bytes()),
                                           seconds,
                                           {},
                                           static_cast<Index>(detail::product_bytes(*A, op))};
                }};
    }

    template <class Host>
    void race(const std::string& task, const Host& host, Index entries, Index columns,
              const std::vector<Contender<T>>& contenders) {
        if (entries == 0) detail::refuse(name_, " has no entries, so there is nothing to time");
        const HostBlock<T> host_x =
            hashed_block<T>(settings_.op == Op::none ? host.cols() : host.rows(), columns);
        const Reference<T> reference = reference_product(host, settings_.op, host_x);
        const MultiVector<T> x = to_multivector(device_, host_x),
                             expected = to_multivector(device_, reference.y);
        const MultiVector<T> weights = to_multivector(device_, reference.weights);
        MultiVector<T> y = zeros_like(expected);
        const auto is_right = [&] {
            axpby(-1, expected, 1, y);
            multiply_elementwise(weights, y, y);
            const auto errors = norm(y, Norm::infinity);
            return std::all_of(errors.begin(), errors.end(),
                               [](Real<T> error) { return error <= 1; });
        };

        for (const Contender<T>& contender : contenders) {
            results_.announce(fmt::format("{}, {}: {}", name_, task, contender.method));
            Result result{name_, task, contender.method, contender.role};
            fill(y, std::numeric_limits<Real<T>>::quiet_NaN());
            try {
                const ReadyProduct<T> ready = contender.set_up(x, y);
                result.timing = time_calls(device_, ready.multiply);
                if (ready.deliver) ready.deliver();
                result.flops = (is_complex<T> ? 8 : 2) * static_cast<double>(entries * columns);
                result.setup_seconds = ready.setup_seconds;
                result.bytes = ready.bytes;
                result.traffic = ready.read_bytes.value_or(ready.bytes) +
                                 (x.rows() + y.rows()) * columns * Index{sizeof(T)};
                if (!is_right()) {
                    result.timing.reset();
                    result.note = wrong_result;
                }
            } catch (const Error& error) {
                if (error.kind() == Error::Kind::device || contender.role == Role::ours) throw;
                result.note =
                    error.kind() == Error::Kind::out_of_memory ? "out of memory" : error.what();
            }
            results_.add(std::move(result));
        }
    }

    void time_setup(const HostMatrix<T>& host, const CsrMatrix<T>& csr) {
        results_.announce(name_ + ": set-up");
        const auto timed = [&](const std::function<void()>& work) {
            return median_of_batches([&] { return 1e6 * wall_seconds(device_, work); });
        };
        const CsrArrays<T> arrays = csr.arrays();
        results_.add({name_, "convert", "from CSR on the device", Role::ours,
                      timed([&] { to_device(device_, arrays, settings_.format); })});
        const Matrix<T> A = to_device(device_, arrays, settings_.format);
        results_.add({name_, "set-values", "from the device", Role::ours,
                      timed([&] { A.set_values(arrays.values, Memory::device); })});
        if (const Matrix<T> tiled = to_device(device_, arrays, Format::tiles);
            settings_.format == Format::automatic && tiled.stored_bytes() != A.stored_bytes()) {
            results_.add({name_, "convert-tiles", "from CSR on the device", Role::ours,
                          timed([&] { to_device(device_, arrays, Format::tiles); })});
            results_.add({name_, "set-values-tiles", "from the device", Role::ours,
                          timed([&] { tiled.set_values(arrays.values, Memory::device); })});
        }

        // Each on a new device, so that the time includes getting memory from the driver.
        const Eigen::SparseMatrix<T> by_columns = host;
        Result upload{name_, "upload", "column-major Eigen", Role::ours};
        upload.timing = median_of_batches([&] {
            const Device fresh =
                device_.is_cuda() ? Device::cuda(device_.ordinal()) : Device::host();
            const double seconds = wall_seconds(fresh, [&] {
                upload.bytes = to_device(fresh, by_columns, settings_.format).stored_bytes();
            });
            upload.note = fmt::format("peak memory {:.2f} x CSR",
                                      static_cast<double>(fresh.memory_use().peak_bytes) /
                                          static_cast<double>(csr.stored_bytes()));
            return 1e6 * seconds;
        });
        results_.add(std::move(upload));
        if constexpr (with_cuda) {
            if (!device_.is_cuda()) return;
            const auto bytes = [](const auto* data, Index count) {
                return std::as_bytes(std::span(data, count));
            };
            const std::vector<std::span<const std::byte>> parts{
                bytes(by_columns.outerIndexPtr(), host.cols() + 1),
                bytes(by_columns.innerIndexPtr(), host.nonZeros()),
                bytes(by_columns.valuePtr(), host.nonZeros())};
            results_.add(
                {name_,
                 "upload",
                 "cudaMemcpy of its arrays",
                 Role::baseline,
                 median_of_batches([&] { return 1e6 * plain_upload_seconds(device_, parts); }),
                 {},
                 {},
                 static_cast<Index>(csr.stored_bytes())});
        }
    }

    const Settings& settings_;
    const Device& device_;
    Results& results_;
    std::string name_;
};

}  // namespace

int run_bench_spmv(const Settings& settings) {
    const Device device = open_device(settings.device);
    // All are opened first, so that a wrong name is refused before any work.
    const auto names = settings.matrices.empty() ? default_matrices(device) : settings.matrices;
    std::vector<Input> inputs(names.begin(), names.end());
    Results results(settings, device);
    for (Input& input : inputs) {
        results.announce("loading " + input.name());
        if constexpr (with_mpi) {
            if (World::has_mpi()) {
                bench_products_on_ranks(settings, input, results);
                continue;
            }
        }
        with_scalar(choose_scalar(settings, input.is_complex()), [&]<Scalar T>() {
            ProductBench<T> bench(settings, device, results, input.name());
            if (input.is_dense() &&
                (settings.format == Format::automatic || settings.format == Format::dense)) {
                bench.run_dense(load_dense<T>(input));
            } else {
                bench.run_sparse(load_sparse<T>(input));
            }
        });
    }
    return results.print(settings.op == Op::none ? "Products" : "Transposed products");
}

}  // namespace krylith::cli
