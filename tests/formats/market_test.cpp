#include "tests/support/files.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

template <Scalar T>
void check_figures(const Device& device, const PublicFile& file) {
    const MarketData<T> data = MarketReader(file.path).read<T>();
    Dense x(data.header.cols, 1);
    for (Index j = 0; j < x.rows(); ++j) x(j) = 1 + static_cast<double>(j % 7) / 7;
    for (const Format format : formats) {
        CAPTURE(to_string(format));
        if (format == Format::dense && data.header.rows * data.header.cols > 30'000'000) continue;
        std::optional<Matrix<T>> A;
        const std::string refusal = error_of([&] { A = to_device(device, data, format); });
        if (format == Format::ell && refusal.starts_with("ELL would need")) continue;
        REQUIRE(refusal == "");
        CHECK(A->rows() == file.figure("rows"));
        CHECK(A->cols() == file.figure("cols"));
        CHECK(A->entries() == file.figure("entries"));
        CHECK(std::abs(product(*A, x).norm() - file.figure("norm_ax")) <=
              1e-12 * file.figure("norm_ax"));
    }
}

TEST_CASE("public files give the figures of their index, in every format", "[market]") {
    ON_EVERY_DEVICE;
    const auto files = public_files(GENERATE("matrices", "mtx-forms"));
    if (files.empty()) SKIP(no_public_files);
    for (const PublicFile& file : files) {
        CAPTURE(file.path);
        if (file.facts.at("file").starts_with("invalid/")) {
            const std::string name = file.path.string() + ":";
            const std::string message = error_of([&] { read_matrix<Complex>(device, file.path); });
            REQUIRE(message.starts_with(name));
            CHECK(std::stoi(message.substr(name.size())) >= 1);
        } else if (file.facts.at("field") == "complex") {
            check_figures<Complex>(device, file);
        } else {
            check_figures<double>(device, file);
        }
    }
}

TEMPLATE_TEST_CASE("what is written reads back with every bit", "[market]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const TemporaryFolder folder;
    const auto path = folder.path() / GENERATE("a.mtx", "a.mtx.gz");
    Random random(9, is_complex<T>);
    const Matrix<T> A = put<T>(device, Sparse(random.matrix(13, 21, 0.3) / 3e-20));
    write_matrix(path, A);
    CHECK(same(get(read_matrix<T>(device, path)), get(A)));
    CHECK(read_text(path).starts_with("%%MatrixMarket") == (path.extension() != ".gz"));

    const MultiVector<T> x = put<T>(device, Dense(random.block(7, 3) / 3e20));
    write_vectors(path, x);
    CHECK(distance(get(read_vectors<T>(device, path)), get(x)) == 0);
    CHECK(read_matrix<T>(device, path).format() == Format::dense);
}

TEST_CASE("a bad file is refused with its name, the line and the cause", "[market]") {
    const TemporaryFolder folder;
    const std::string banner = "%%MatrixMarket matrix coordinate real general\n";
    const auto read = [&](const std::string& text) {
        return read_matrix(Device::host(), folder.write("bad.mtx", text));
    };
    CHECK_REFUSED("absent.mtx: No such file",
                  read_matrix(Device::host(), folder.path() / "absent.mtx"));
    CHECK_REFUSED("bad.mtx:1: the file is empty", read(""));
    CHECK_REFUSED("bad.mtx:1: the banner's field is 'text'",
                  read("%%MatrixMarket matrix array text general\n"));
    CHECK_REFUSED("bad.mtx:3: the column is 3", read(banner + "2 2 1\n1 3 1.0\n"));
    CHECK_REFUSED("bad.mtx:3: the value is '1,5'", read(banner + "2 2 1\n1 1 1,5\n"));
    CHECK_REFUSED("bad.mtx:3: the value is '1e999'", read(banner + "2 2 1\n1 1 1e999\n"));
    CHECK_REFUSED("bad.mtx:3: found an extra '2'", read(banner + "2 2 1\n1 1 1 2\n"));
    CHECK_REFUSED("ends after 1 of its 2 entries", read(banner + "2 2 2\n1 1 1\n"));
    CHECK_REFUSED("bad.mtx:4: the file has more than the 1",
                  read(banner + "2 2 1\n1 1 1\n2 2 1\n"));
    CHECK_REFUSED("is complex", read("%%MatrixMarket matrix array complex general\n1 1\n1 2\n"));
    CHECK_REFUSED("both sides",
                  read("%%MatrixMarket matrix coordinate real symmetric\n2 2 2\n1 2 1\n2 1 1\n"));
    CHECK_REFUSED("cannot write", write_vectors(folder.path() / "no" / "x.mtx",
                                                MultiVector<double>(Device::host(), 1)));
}

}  // namespace
}  // namespace krylith::test
