#include "cli/input.hpp"
#include "cli/output.hpp"

namespace krylith::cli {

int run_multiply(const Settings& settings) {
    const Device device = open_device(settings.device);
    Input matrix(settings.matrix), vectors(settings.x, MarketReader::Content::vectors);
    return with_scalar(choose_scalar(settings, matrix.is_complex() || vectors.is_complex()),
                       [&]<Scalar T>() {
                           const Matrix<T> A = matrix.load<T>(device, settings.format)();
                           const bool plain = settings.op == Op::none;
                           const MultiVector<T> x = vectors.vectors<T>(
                               device, plain ? A.cols() : A.rows(), "one for each column of op(A)");
                           MultiVector<T> y(device, plain ? A.rows() : A.cols(), x.cols());
                           A.apply(x, y, settings.op);
                           write_vectors(settings.out, y);

                           const Record record{{"matrix", matrix.name()},
                                               {"device", device.name()},
                                               {"scalar", scalar_name<T>()},
                                               {"format", to_string(A.format())},
                                               {"out", settings.out},
                                               {"rows", y.rows()},
                                               {"cols", y.cols()}};
                           settings.json ? print_json(record) : print_text(record);
                           return done;
                       });
}

}  // namespace krylith::cli
