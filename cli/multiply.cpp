#include "bench/output.hpp"
#include "cli/input.hpp"
#include "cli/shares.hpp"

namespace krylith::cli {

int run_multiply(const Settings& settings) {
    const Device device = open_device(settings.device);
    Input matrix(settings.matrix), vectors(settings.x, MarketReader::Content::vectors);
    vectors.match(matrix);
    return with_scalar(
        choose_scalar(settings, matrix.is_complex() || vectors.is_complex()), [&]<Scalar T>() {
            const Share<T> share = load_share<T>(matrix, device, settings)();
            const Operator<T>& A = share.whole;
            const bool plain = settings.op == Op::none;
            const MultiVector<T> x =
                vectors.vectors<T>(plain ? A.domain() : A.range(), "one for each column of op(A)");
            MultiVector<T> y(plain ? A.range() : A.domain(), x.cols());
            A.apply(x, y, settings.op);
            write_gathered(settings.out, y);

            const Record record{{"matrix", matrix.name()},
                                {"device", device.name()},
                                {"scalar", scalar_name<T>()},
                                {"format", to_string(share.format)},
                                {"out", settings.out},
                                {"rows", y.space().global_rows()},
                                {"cols", y.cols()}};
            settings.json ? print_json(record) : print_text(record);
            return done;
        });
}

}  // namespace krylith::cli
