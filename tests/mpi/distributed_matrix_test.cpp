#include "formats/ordering/metis.hpp"
#include "tests/mpi/shares.hpp"
#include "tests/support/files.hpp"

namespace krylith::test {
namespace {

TEMPLATE_TEST_CASE("distributed products equal Eigen's, for any shape and partition",
                   "[.mpi][halo]", double, std::complex<float>) {
    using T = TestType;
    ON_EVERY_DEVICE_OF_THE_RANKS;
    Random random(1, is_complex<T>);
    int round = 0;
    for (const auto& [rows, cols] : std::vector<std::pair<Index, Index>>{
             {60, 60}, {45, 70}, {70, 31}, {2, 2}, {1, 9}, {0, 4}, {5, 0}, {33, 33}}) {
        CAPTURE(round);
        Sparse host = random.matrix(rows, cols, round == 7 ? 0.02 : 0.3);
        const Cuts cuts = uneven_cuts(rows, round % 5 - 1);
        mpi::MatrixOptions options{.format = formats[round % formats.size()]};
        if (round++ % 2 == 1) options.own_cols = own_count(uneven_cuts(cols, 0));
        const mpi::Matrix<T> A = distribute<T>(ranks, host, cuts, options);
        CHECK((A.entries() == host.nonZeros() && A.domain().global_rows() == cols));
        for (const Op op : ops) {
            const Sparse expected = oriented(host, op);
            const Index count = random.integer(1, 3);
            const Dense x = random.block(expected.cols(), count),
                        y0 = random.block(expected.rows(), count);
            MultiVector<T> y = distribute<T>(op == Op::none ? A.range() : A.domain(), y0);
            A.apply(2, distribute<T>(op == Op::none ? A.domain() : A.range(), x), -0.5, y, op);
            CHECK(product_error(joined(y), 2, expected, x, -0.5, y0, epsilon<T>) <= 1);
        }
        host = random.with_new_values(host);
        A.set_values(values_of<T>(own_rows(host, cuts)));
        const Dense x = random.block(cols, 2), w = random.block(rows, 2), y = times(host, x);
        MultiVector<T> image(A.range(), 2), dots(device, 1, 2);
        A.apply_and_dot(distribute<T>(A.domain(), x), image, distribute<T>(A.range(), w), dots);
        CHECK(distance(joined(image), y) <= 1e3 * epsilon<T>);
        CHECK(distance(get(dots), w.conjugate().cwiseProduct(y).colwise().sum()) <=
              1e4 * epsilon<T>);
    }
}

TEST_CASE("distributed vectors have global sums, and are scattered and gathered", "[.mpi][halo]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Space space = ranks.space(own_count(uneven_cuts(50, 1)));
    const Dense whole = Random(2, true).block(53, 2), x = whole.topRows(50);
    const int root = ranks.size() - 1;
    MultiVector<Complex> vectors(space, 2);
    mpi::scatter(is_last_rank() ? whole.data() : nullptr, 53, vectors, root);
    CHECK(distance(joined(vectors), x) == 0);
    CHECK(std::abs(dot(vectors.column(0), vectors.column(1))[0] - x.col(0).dot(x.col(1))) < 1e-12);
    CHECK(std::abs(norm(vectors, Norm::infinity)[1] - x.col(1).cwiseAbs().maxCoeff()) < 1e-15);
    scale(0x1p900, vectors);
    CHECK(std::abs(norm(vectors)[1] * 0x1p-900 - x.col(1).norm()) < 1e-12);
    Dense back = Dense::Zero(50, 2);
    mpi::gather(vectors, back.data(), 50, root);
    CHECK(distance(back * 0x1p-900, x * (is_last_rank() ? 1 : 0)) == 0);
}

TEST_CASE("rows come from Eigen or 1-based arrays, and the caller's messages stay its own",
          "[.mpi]") {
    MPI_Comm callers = MPI_COMM_NULL;
    MPI_Comm_dup(MPI_COMM_WORLD, &callers);
    int stray = 0, arrived = 0;
    MPI_Request open = MPI_REQUEST_NULL;
    MPI_Irecv(&stray, 1, MPI_INT, MPI_ANY_SOURCE, MPI_ANY_TAG, callers, &open);
    const mpi::Communicator ranks(callers);
    CHECK(ranks.device().is_cuda() == (Device::cuda_count() > 0));

    const Sparse host = model_problem(6, true, 0.3), own = own_rows(host, uneven_cuts(36));
    const Dense x = Random(3, true).block(36, 1);
    CHECK(distance(distributed_product(to_device(ranks, Eigen::SparseMatrix<Complex>(own)), x),
                   times(host, x)) < 1e-12);
    MPI_Test(&open, &arrived, MPI_STATUS_IGNORE);
    CHECK(arrived == 0);
    MPI_Cancel(&open);
    MPI_Wait(&open, MPI_STATUS_IGNORE);
    MPI_Comm_free(&callers);

    // Each rank's one row is 1 x[0] + 2 x[last], with the last entry given twice.
    const int last = ranks.size();
    const std::vector<int> offsets{1, 4}, columns{last, 1, last};
    const std::vector<double> values{1, 1, 1};
    const mpi::Matrix<double> A(ranks, {.rows = 1,
                                        .cols = last,
                                        .row_offsets = offsets,
                                        .col_indices = columns,
                                        .values = values,
                                        .base = 1});
    CHECK(distance(distributed_product(A, Dense::Ones(last, 1)), Dense::Constant(last, 1, 3)) == 0);
    CHECK(A.halo_size() == (last == 1 ? 0 : ranks.rank() == 0 || is_last_rank() ? 1 : 2));
}

TEST_CASE("a distributed matrix takes arrays on its device", "[.mpi][halo]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Sparse host = model_problem(6, false, 0.3), own = own_rows(host, uneven_cuts(36));
    const CsrMatrix<double> on_device(put<double>(device, own, Format::csr));
    const mpi::Matrix<double> A(ranks, on_device.arrays());
    const Dense x = Random(11, false).block(36, 1);
    CHECK(distance(distributed_product(A, x), times(host, x)) < 1e-12);
    on_device.set_values(values_of<double>(Sparse(2 * own)));
    A.set_values(on_device.arrays().values, Memory::device);
    CHECK(distance(distributed_product(A, x), 2 * times(host, x)) < 1e-12);
}

TEST_CASE("global columns may lie past 2^32", "[.mpi]") {
    if (World::size() < 4) SKIP("it takes four ranks to own that many columns");
    const mpi::Communicator ranks(MPI_COMM_WORLD, Device::host());
    const Index each = INT32_MAX - 9, cols = each * ranks.size();
    const std::vector<Index> offsets{0, 1}, columns{cols - 1};
    const std::vector<float> values{1};
    const mpi::Matrix<float> A(ranks, {1, cols, offsets, columns, values},
                               {.own_cols = each, .format = Format::csr});
    CHECK(A.halo_size() == (is_last_rank() ? 0 : 1));
    if (is_last_rank()) CHECK(A.block().to_host().col_indices == std::vector<Index>{each - 1});
}

TEST_CASE("bad input on one rank throws the same error on all, and the ranks go on", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Cuts cuts = uneven_cuts(36);
    Sparse host = laplacian(6);
    const mpi::Matrix<double> A = distribute<double>(ranks, host, cuts);
    const int odd = is_last_rank() ? 1 : 0;
    const std::vector<int> offsets{0, 1}, columns{odd * 99};
    const std::vector<double> one{1};
    CHECK_REFUSED("is 99", mpi::Matrix<double>(ranks, {1, 4, offsets, columns, one}));
    CHECK_REFUSED("a size is -1", ranks.space(-odd));
    CHECK_REFUSED("values",
                  A.set_values(is_last_rank() ? one : values_of<double>(own_rows(host, cuts))));
    MultiVector<double> x(A.range()), y(A.range()), longer(device, A.rows() + odd),
        wider(A.range(), 1 + odd);
    CHECK_REFUSED("x is", A.apply(longer, y));
    CHECK_REFUSED("y is", dot(x, longer));
    CHECK_REFUSED("b is", Cg(A).solve(longer, x));
    CHECK_REFUSED("rtol is -1", Cg(A, {.rtol = -odd}));
    CHECK_REFUSED("null pointer", mpi::gather<double>(x, nullptr, 36));
    fill(y, 1);
    CHECK_REFUSED("enough", Cg(A, {.monitor =
                                       [&](const Progress&) {
                                           return odd == 0 ? true
                                                           : throw Error(Error::Kind::bad_input,
                                                                         "enough");
                                       }})
                                .solve(y, x));
    if (ranks.size() > 1) {
        CHECK_REFUSED("on another", Cg(A, {.max_iterations = 5 + odd}));
        CHECK_REFUSED("count of columns", norm(wider));
        CHECK_REFUSED("cols is 4 on one rank and 5",
                      mpi::Matrix<double>(ranks, {1, 4 + odd, offsets, std::vector{0}, one}));
        CHECK_REFUSED("on_blocks", Cg(A, jacobi(A.block())));
        CHECK_REFUSED("own_cols",
                      Cg(distribute<double>(ranks, host, cuts, {.own_cols = 36 * odd})));
    }
    host.coeffRef(35, 35) = 0;
    A.set_values(values_of<double>(own_rows(host, cuts)));
    CHECK_REFUSED("row 35", jacobi(A));
    CHECK_REFUSED("row 35", chebyshev(A));
    CHECK_REFUSED("jacobi: the diagonal",
                  on_blocks(A, [](const Matrix<double>& block) { return jacobi(block); }));
    CHECK(distance(distributed_product(A, Dense::Ones(36, 1)), times(host, Dense::Ones(36, 1))) ==
          0);
}

TEST_CASE("a partition balances the entries", "[partition]") {
    CHECK(mpi::balanced_partition(std::vector{0, 90, 91, 92, 93, 180}, 2) == Cuts{0, 1, 5});
    CHECK(mpi::balanced_partition(std::vector{1, 3, 5, 7, 9, 11, 13}, 3) == Cuts{0, 2, 4, 6});
    CHECK(mpi::balanced_partition(std::vector{0}, 2) == Cuts{0, 0, 0});
    CHECK_REFUSED("row_offsets[2]", mpi::balanced_partition(std::vector{0, 2, 1}, 2));
    CHECK_REFUSED("MPI_Init", mpi::Communicator(MPI_COMM_WORLD));
}

TEST_CASE("both partitioners cut a grid into even, compact parts", "[partition]") {
    const Sparse grid = laplacian(24);
    detail::WeightedGraph graph{.weights = std::vector(576, 1)};
    for (Index row = 0; row < 576; ++row) {
        for (Sparse::InnerIterator entry(grid, row); entry; ++entry) {
            if (entry.col() != row) graph.neighbours.push_back(entry.index());
        }
        graph.offsets.push_back(static_cast<int>(graph.neighbours.size()));
    }
    graph.edge_weights.assign(graph.neighbours.size(), 1);
    for (const auto& parts : {std::optional(detail::partition_by_search(graph, 3)),
                              detail::partition_by_metis(graph, 3)}) {
        if (!parts) SKIP("METIS is not installed");
        for (const int part : {0, 1, 2})
            CHECK(std::abs(std::ranges::count(*parts, part) - 192) <= 6);
        int cut = 0;
        for (int row = 0; row < 576; ++row) {
            for (int k = graph.offsets[row]; k < graph.offsets[row + 1]; ++k)
                cut += int{(*parts)[row] < (*parts)[graph.neighbours[k]]};
        }
        CHECK(cut <= 4 * 24);
    }
}

TEST_CASE("on the public matrices, distributed products and Jacobi-CG equal the serial ones",
          "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const auto files = public_files("matrices");
    if (files.empty()) SKIP(no_public_files);
    const auto check = [&]<Scalar T>(const PublicFile& file) {
        const Sparse host = get(read_matrix<T>(Device::host(), file.path, Format::csr));
        const mpi::Matrix<T> A = distribute<T>(
            ranks, host,
            mpi::balanced_partition({host.outerIndexPtr(), host.rows() + 1}, ranks.size()));
        const Dense x = Random(4, is_complex<T>).block(host.cols(), 1);
        CHECK(product_error(distributed_product(A, x), 1, host, x, 0, Dense::Zero(host.rows(), 1),
                            epsilon<T>) <= 1);
        if (file.figure("cg") < 0) return;
        const Dense b = times(host, Dense::Ones(host.cols(), 1));
        const Solved solved = distributed_solve(Cg(A, jacobi(A), {.etol = 0}), b);
        CHECK((solved.report.converged() && relative_residual(host, b, solved.x) <= 1e-8));
        CHECK(std::abs(static_cast<double>(solved.report.iterations) - file.figure("cg")) <=
              0.1 * file.figure("cg") + 2);
    };
    for (const PublicFile& file : files) {
        CAPTURE(file.path);
        file.facts.at("field") == "complex" ? check.operator()<Complex>(file)
                                            : check.operator()<double>(file);
    }
}

TEST_CASE("a column-major Eigen matrix gives new values in its own order", "[.mpi]") {
    ON_EVERY_DEVICE_OF_THE_RANKS;
    const Sparse host = model_problem(6, true, 0.3);
    Eigen::SparseMatrix<Complex> own(own_rows(host, uneven_cuts(36, 1)));
    const mpi::Matrix<Complex> A = to_device(ranks, own);
    own *= 2;
    A.set_values({own.valuePtr(), static_cast<std::size_t>(own.nonZeros())});
    const Dense x = Random(3, true).block(36, 1);
    CHECK(distance(distributed_product(A, x), 2 * times(host, x)) < 1e-12);
    const MultiVector<Complex> distributed_x(ranks.space(2));
    if (ranks.size() == 1) return;
    CHECK_REFUSED("distributed over ranks", write_vectors("/dev/null", distributed_x));
    CHECK_REFUSED("distributed over ranks", blas::nrm2(distributed_x));
}

}  // namespace
}  // namespace krylith::test
