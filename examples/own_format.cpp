// A format of your own: three diagonals. Compiled by nvcc, this file serves the GPU and the host.
// It offers its entries, and so gets every preconditioner, and a table of its speed.

#include <cstdio>

#include <krylith/bench.hpp>
#include <krylith/kernels.hpp>
#include <krylith/krylith.hpp>

using namespace krylith;

struct MultiplyBands {
    kernels::Blend<double> blend;
    kernels::Elements<const double> bands, x;
    kernels::Elements<double> y;
    Index order;

    KRYLITH_FUNCTION bool begin(Index /*column*/) { return blend.load(); }
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        double sum = bands(i, 1) * x(i, j);
        if (i > 0) sum += bands(i, 0) * x(i - 1, j);
        if (i + 1 < order) sum += bands(i, 2) * x(i + 1, j);
        blend.store(sum, y(i, j));
    }
};

class Tridiagonal final : public OperatorImpl<double> {
public:
    /// The columns of `bands` are the diagonals below, on and above the main one.
    explicit Tridiagonal(const MultiVector<double>& bands)
        : OperatorImpl(bands.device(), bands.rows(), bands.rows()), bands_(clone(bands)) {}

    void apply(const Product<double>& p) override {
        if (p.op != Op::none)
            throw Error(Error::Kind::bad_input, "Tridiagonal has no transposed product");
        kernels::for_each(
            range(), p.x.cols(),
            MultiplyBands{kernels::Blend<double>(p), bands_, p.x, p.y, bands_.rows()});
    }
    bool replayable() const override { return true; }
    std::string describe() const override { return "tridiagonal"; }
    std::size_t stored_bytes() const override { return 3 * bands_.rows() * sizeof(double); }

    OfferedEntries<double> offer_entries() const override {
        const Index order = bands_.rows();
        std::vector<double> bands(3 * order), values;
        download(bands_, bands.data(), order);
        std::vector<Index> rows, columns;
        for (Index i = 0; i < order; ++i) {
            for (Index j = std::max<Index>(i - 1, 0); j < std::min(i + 2, order); ++j) {
                rows.push_back(i);
                columns.push_back(j);
                values.push_back(bands[(j - i + 1) * order + i]);
            }
        }
        return to_device(device(), CooArrays<double>{order, order, rows, columns, values});
    }

private:
    MultiVector<double> bands_;
};

int main() {
    constexpr Index order = 10'000;
    const Device device = Device::best();
    MultiVector<double> bands(device, order, 3), b(device, order), x(device, order);
    fill(bands.column(0), -1.5);
    fill(bands.column(1), 4);
    fill(bands.column(2), -0.5);
    fill(b, 1);

    const Operator<double> A(std::make_shared<Tridiagonal>(bands));
    const Report report = solve(A, b, x, "auto(rtol=1e-12)");

    // Far from the ends, x is 1 over the sum of a row.
    double middle = 0;
    download(x.view().block(order / 2, 0, 1, 1), &middle, 1);
    std::printf("%s: %s, x = %g\n", report.config.c_str(), to_string(report).c_str(), middle);
    const bool was_timed = bench_spmv(A).front().microseconds.has_value();
    return report.converged() && was_timed && std::abs(middle - 0.5) < 1e-9 ? 0 : 1;
}
