#include <cuda_runtime_api.h>

#include <krylith/kernels.hpp>
#include <krylith/krylith.hpp>

#include "tests/support/catch.hpp"

// More than 2^31 elements. The values are small whole numbers, so that every sum is exact.
namespace krylith::test {
namespace {

using namespace kernels;

constexpr Index band = 33;

bool has_free_gigabytes(std::size_t gigabytes) {
    std::size_t free = 0, total = 0;
    return Device::cuda_count() > 0 && cudaMemGetInfo(&free, &total) == cudaSuccess &&
           free >> 30 >= gigabytes;
}

KRYLITH_FUNCTION float element(Index i, Index j) {
    return static_cast<float>((i + 3 * j) % 11 - 5);
}

struct FillElements {
    Elements<float> a;
    KRYLITH_FUNCTION void operator()(Index i, Index j) const { a(i, j) = element(i, j); }
};

struct FillBand {
    Index* offsets;
    int* columns;
    float* values;
    KRYLITH_FUNCTION void operator()(Index k) const {
        const Index row = k / band;
        if (k == 0) offsets[0] = 0;
        if (k % band == 0) offsets[row + 1] = k + band;
        columns[k] = static_cast<int>(row + k % band);
        values[k] = element(row, columns[k]);
    }
};

/// y -= op(A) x, from the formulas alone.
struct SubtractExpected {
    Elements<float> y;
    Index x_rows;
    bool banded, transposed;
    KRYLITH_FUNCTION void operator()(Index i, Index j) const {
        const Index first = !banded ? 0 : transposed ? i - band + 1 : i;
        for (Index k = first; k < first + (banded ? band : x_rows); ++k) {
            if (k < 0 || k >= x_rows) continue;
            y(i, j) -= (transposed ? element(k, i) : element(i, k)) * element(k, j);
        }
    }
};

void check_product(const Matrix<float>& A, Op op, Index columns) {
    const bool transposed = op != Op::none, banded = A.format() != Format::dense;
    MultiVector<float> x(A.device(), transposed ? A.rows() : A.cols(), columns);
    MultiVector<float> y(A.device(), transposed ? A.cols() : A.rows(), columns);
    for_each(x.view().space(), columns, FillElements{x});
    A.apply(x, y, op);
    CHECK(norm(y, Norm::infinity)[0] > 0);
    for_each(y.view().space(), columns, SubtractExpected{y, x.rows(), banded, transposed});
    CHECK(norm(y, Norm::infinity) == std::vector<float>(columns));
}

TEST_CASE("a dense matrix and a vector with more than 2^31 elements", "[huge]") {
    if (!has_free_gigabytes(20)) SKIP("needs a GPU with 20 GB free");
    const Device device = Device::cuda();
    MultiVector<float> elements(device, (Index{1} << 31) + 1024);
    fill(elements, 1);
    CHECK(norm(elements, Norm::one)[0] == static_cast<float>(elements.rows()));

    elements = MultiVector<float>(device, 50'001, 44'000);
    for_each(elements.view().space(), elements.cols(), FillElements{elements});
    const DenseMatrix<float> A(std::move(elements));
    for (const Op op : {Op::none, Op::transpose}) {
        for (const Index columns : {1, 3}) check_product(A, op, columns);
    }
    float last = 0;
    download(A.view().block(50'000, 43'999, 1, 1), &last, 1);
    CHECK(last == element(50'000, 43'999));
}

TEST_CASE("a sparse matrix with more than 2^31 entries", "[huge]") {
    if (!has_free_gigabytes(76)) SKIP("needs a GPU with 76 GB free");
    constexpr Index rows = 65'200'000, entries = rows * band;
    static_assert(entries > Index{1} << 31);
    const Format format = GENERATE(Format::sliced, Format::csr, Format::ell);
    CAPTURE(to_string(format));
    const Device device = Device::cuda();
    const Array<Index> offsets(device, rows + 1);
    const Array<int> columns(device, entries);
    const Array<float> values(device, entries);
    for_each(device, entries, FillBand{offsets.data(), columns.data(), values.data()});
    const Matrix<float> A(device,
                          CsrArrays<float>{rows,
                                           rows + band,
                                           {offsets.data(), rows + 1},
                                           {columns.data(), entries},
                                           {values.data(), entries},
                                           0,
                                           Memory::device},
                          format);
    CHECK(A.entries() == entries);
    check_product(A, Op::none, 1);
    check_product(A, Op::none, 2);
    // The sliced format would sort all entries, which this memory does not hold.
    if (format != Format::sliced) check_product(A, Op::transpose, 2);
}

}  // namespace
}  // namespace krylith::test
