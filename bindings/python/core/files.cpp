#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/string.h>

#include "bindings/python/core/operators.hpp"

namespace krylith::python {
namespace {

/// Rows, columns, whether it is dense, the triplets' three arrays, b, the first guess, and why a b
/// was not read.
nb::tuple read_file(const std::filesystem::path& path, bool as_vectors, bool as_complex_float) {
    const auto read = [&]() -> AnyOf<MarketData> {
        const Turn on_no_device(std::vector<Lock*>{});
        MarketReader reader(
            path, as_vectors ? MarketReader::Content::vectors : MarketReader::Content::matrix);
        if (as_complex_float) return reader.read<std::complex<float>>();
        if (reader.header().field == MarketHeader::Field::complex)
            return reader.read<std::complex<double>>();
        return reader.read<double>();
    };
    return std::visit(
        [](auto data) {
            return nb::make_tuple(data.header.rows, data.header.cols, data.header.dense,
                                  to_numpy(std::move(data.row_indices)),
                                  to_numpy(std::move(data.col_indices)),
                                  to_numpy(std::move(data.values)), to_numpy(std::move(data.rhs)),
                                  to_numpy(std::move(data.guess)), data.header.unread_rhs);
        },
        read());
}

}  // namespace

void define_files(nb::module_& module) { module.def("read_file", read_file); }

}  // namespace krylith::python
