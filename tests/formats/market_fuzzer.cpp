// The target of scripts/fuzz. Any input must be read, or refused with a `krylith::Error`.

#include <sys/mman.h>
#include <unistd.h>

#include <cstdlib>

#include <krylith/formats.hpp>
#include <krylith/market.hpp>

namespace {

template <krylith::Scalar T>
void read(const std::string& path, krylith::MarketReader::Content content) {
    using namespace krylith;
    try {
        MarketReader reader(path, content);
        // A pipe or a compressed file may promise more than the fuzzer's limit on memory.
        if (reader.header().stored_entries > 1'000'000) return;
        const MarketData<T> data = reader.read<T>();
        for (std::size_t k = 0; k < data.values.size(); ++k) {
            const Index row = data.row_indices.at(k), col = data.col_indices.at(k);
            if (row < 0 || row >= data.header.rows || col < 0 || col >= data.header.cols)
                std::abort();
        }
        if (data.header.rows + data.header.cols > 2000) return;
        if (to_device(Device::host(), data).entries() > std::ssize(data.values)) std::abort();
    } catch (const Error& error) {
        if (!std::string_view(error.what()).starts_with(path + ":")) std::abort();
    }
}

}  // namespace

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* bytes, std::size_t size) {
    static const int file = memfd_create("input", 0);
    if (ftruncate(file, 0) != 0 || pwrite(file, bytes, size, 0) != static_cast<ssize_t>(size))
        std::abort();
    const std::string path = "/proc/self/fd/" + std::to_string(file);
    read<float>(path, krylith::MarketReader::Content::vectors);
    read<std::complex<double>>(path, krylith::MarketReader::Content::matrix);
    return 0;
}
