#include <algorithm>
#include <iostream>

#include "cli/input.hpp"
#include "cli/output.hpp"
#include "cli/plot/plots.hpp"
#include "cli/world.hpp"

namespace krylith::cli {

int run_info(const Settings& settings) {
    require_one_rank("info");
    const Device device = open_device(settings.device);
    Input input(settings.matrix);
    return with_scalar(choose_scalar(settings, input.is_complex()), [&]<Scalar T>() {
        const Matrix<T> A = input.load<T>(device, settings.format)();
        if (!settings.plot.empty()) {
            const HostCsr<T> csr = A.to_host();
            plot_pattern(settings.plot, input.name(), A.cols(), csr.row_offsets, csr.col_indices);
        }
        if (!settings.out.empty()) write_matrix(settings.out, A);
        const auto bytes = static_cast<Index>(A.stored_bytes());
        Record record{{"matrix", input.name()},     {"device", device.name()},
                      {"scalar", scalar_name<T>()}, {"rows", A.rows()},
                      {"cols", A.cols()},           {"entries", A.entries()}};
        if (!settings.json) {
            print_text(record);
            std::cout << "format           " << A.describe();
            return done;
        }
        record.insert(record.end(), {{"format", to_string(A.format())},
                                     {"bytes", bytes},
                                     {"bytes_per_entry",
                                      static_cast<double>(bytes) /
                                          static_cast<double>(std::max<Index>(A.entries(), 1))},
                                     {"description", A.describe()}});
        print_json(record);
        return done;
    });
}

}  // namespace krylith::cli
