#include <fmt/format.h>

#include <krylith/eigen/convert.hpp>

#include "bench/products.hpp"
#include "bench/vendor.hpp"
#include "cli/bench/ranks.hpp"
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

template <Scalar T>
void time_setup(const Settings& settings, const Device& device, Results& results,
                const std::string& name, const HostMatrix<T>& host) {
    const CsrMatrix<T> csr(to_device(device, host, Format::csr));
    results.announce(name + ": set-up");
    const auto timed = [&](const std::function<void()>& work) {
        return median_of_batches([&] { return 1e6 * wall_seconds(device, work); });
    };
    const CsrArrays<T> arrays = csr.arrays();
    results.add({name, "convert", "from CSR on the device", Role::ours,
                 timed([&] { to_device(device, arrays, settings.format); })});
    const Matrix<T> A = to_device(device, arrays, settings.format);
    results.add({name, "set-values", "from the device", Role::ours,
                 timed([&] { A.set_values(arrays.values, Memory::device); })});
    if (const Matrix<T> tiled = to_device(device, arrays, Format::tiles);
        settings.format == Format::automatic && tiled.stored_bytes() != A.stored_bytes()) {
        results.add({name, "convert-tiles", "from CSR on the device", Role::ours,
                     timed([&] { to_device(device, arrays, Format::tiles); })});
        results.add({name, "set-values-tiles", "from the device", Role::ours,
                     timed([&] { tiled.set_values(arrays.values, Memory::device); })});
    }

    // Each on a new device, so that the time includes getting memory from the driver.
    const Eigen::SparseMatrix<T> by_columns = host;
    Result upload{name, "upload", "column-major Eigen", Role::ours};
    upload.timing = median_of_batches([&] {
        const Device fresh = device.is_cuda() ? Device::cuda(device.ordinal()) : Device::host();
        const double seconds = wall_seconds(fresh, [&] {
            upload.bytes = to_device(fresh, by_columns, settings.format).stored_bytes();
        });
        upload.note = fmt::format("peak memory {:.2f} x CSR",
                                  static_cast<double>(fresh.memory_use().peak_bytes) /
                                      static_cast<double>(csr.stored_bytes()));
        return 1e6 * seconds;
    });
    results.add(std::move(upload));
    if constexpr (with_cuda) {
        if (!device.is_cuda()) return;
        const auto bytes = [](const auto* data, Index count) {
            return std::as_bytes(std::span(data, count));
        };
        const std::vector<std::span<const std::byte>> parts{
            bytes(by_columns.outerIndexPtr(), host.cols() + 1),
            bytes(by_columns.innerIndexPtr(), host.nonZeros()),
            bytes(by_columns.valuePtr(), host.nonZeros())};
        results.add({name,
                     "upload",
                     "cudaMemcpy of its arrays",
                     Role::baseline,
                     median_of_batches([&] { return 1e6 * plain_upload_seconds(device, parts); }),
                     {},
                     {},
                     static_cast<Index>(csr.stored_bytes())});
    }
}

}  // namespace

int run_bench_spmv(const Settings& settings) {
    const Device device = open_device(settings.device);
    // All are opened first, so that a wrong name is refused before any work.
    const auto names = settings.matrices.empty() ? default_matrices(device) : settings.matrices;
    std::vector<Input> inputs(names.begin(), names.end());
    Results results(settings.output(), device);
    for (Input& input : inputs) {
        results.announce("loading " + input.name());
        if constexpr (with_mpi) {
            if (World::has_mpi()) {
                bench_products_on_ranks(settings, input, results);
                continue;
            }
        }
        with_scalar(choose_scalar(settings, input.is_complex()), [&]<Scalar T>() {
            ProductBench<T> products({input.name(), settings.columns, settings.op}, device,
                                     results);
            if (input.is_dense() &&
                (settings.format == Format::automatic || settings.format == Format::dense)) {
                products.run_dense(load_dense<T>(input));
            } else {
                const HostMatrix<T> host = load_sparse<T>(input);
                products.run_sparse(host, settings.format);
                if (settings.setup) time_setup(settings, device, results, input.name(), host);
            }
        });
    }
    return results.print(settings.op == Op::none ? "Products" : "Transposed products")
               ? done
               : device_fault;
}

}  // namespace krylith::cli
