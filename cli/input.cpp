#include "cli/input.hpp"

#include <fmt/core.h>

#include <charconv>

#include <krylith/eigen/convert.hpp>

#include "cli/generate.hpp"
#include "cli/models.hpp"
#include "cli/output.hpp"

namespace krylith::cli {

Device open_device(const std::string& name) {
    if (name == "auto") return Device::best();
    if (name == "host") return Device::host();
    if (name == "cuda") return Device::cuda();
    if (name.starts_with("cuda:")) {
        int ordinal = 0;
        const auto [end, error] =
            std::from_chars(name.data() + 5, name.data() + name.size(), ordinal);
        if (error == std::errc{} && end == name.data() + name.size()) return Device::cuda(ordinal);
    }
    detail::refuse("--device is '", name, "'; expected auto, host, cuda or cuda:N");
}

Input::Input(const std::string& name, MarketReader::Content content)
    : name_(name), generator_(Generator::parse(name)) {
    if (!generator_) reader_.emplace(name, content);
}

bool Input::is_complex() const {
    return reader_ && reader_->header().field == MarketHeader::Field::complex;
}

bool Input::is_dense() const {
    return reader_ ? reader_->header().dense : generator_->kind == Generator::Kind::dense;
}

template <Scalar T>
std::function<Matrix<T>()> Input::load(const Device& device, Format format, Index max_rows) {
    const auto deferred = [=]<class Data>(std::shared_ptr<Data> data) {
        return [=] { return to_device(device, *data, format); };
    };
    StatusLine status;
    if (reader_) {
        return deferred(std::make_shared<MarketData<T>>(reader_->read<T>(
            [&](double share) {
                status.show(fmt::format("reading {}: {:.0f}%", name_, 100 * share));
            },
            max_rows)));
    }
    status.show("generating " + name_);
    if (is_dense()) return deferred(std::make_shared<HostBlock<T>>(generate_dense<T>(*generator_)));
    // Eigen 3.4's sparse matrix has no move constructor.
    const auto matrix = std::make_shared<HostMatrix<T>>();
    generate_sparse<T>(*generator_).swap(*matrix);
    return deferred(matrix);
}

template <Scalar T>
MultiVector<T> Input::vectors(const Device& device, Index rows, const char* why) {
    const Matrix<T> block = load<T>(device, Format::dense, rows)();
    if (block.rows() != rows) {
        detail::refuse(name_, " is ", block.rows(), " x ", block.cols(), "; expected ", rows,
                       " rows, ", why);
    }
    return clone(DenseMatrix<T>(block).view());
}

template <Scalar T>
MultiVector<T> hashed_vectors(const Device& device, Index rows, Index cols) {
    return to_multivector(device, hashed_block<T>(rows, cols));
}

Recipe recipe_for(const Settings& settings, const Input& matrix, Index rows) {
    using Values = std::vector<std::complex<double>>;
    Recipe recipe = settings.recipe;
    if (!settings.near_null.empty()) {
        const auto vectors =
            to_eigen(Input(settings.near_null, MarketReader::Content::vectors)
                         .vectors<std::complex<double>>(Device::host(), rows,
                                                        "one for each row of the matrix"));
        recipe.near_null =
            std::make_shared<Values>(vectors.data(), vectors.data() + vectors.size());
    } else if (matrix.generator() && matrix.generator()->kind == Generator::Kind::elasticity) {
        const std::vector<double> modes = rigid_body_modes(matrix.generator()->size);
        recipe.near_null = std::make_shared<Values>(modes.begin(), modes.end());
        if (recipe.amg.unknowns_per_node == 1) recipe.amg.unknowns_per_node = 3;
    }
    return recipe;
}

#define KRYLITH_INSTANTIATE(T)                                                     \
    template std::function<Matrix<T>()> Input::load(const Device&, Format, Index); \
    template MultiVector<T> Input::vectors(const Device&, Index, const char*);     \
    template MultiVector<T> hashed_vectors(const Device&, Index, Index);
KRYLITH_CLI_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::cli
