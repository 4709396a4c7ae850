#include "cli/input.hpp"

#include <fmt/format.h>

#include <krylith/eigen/convert.hpp>

#include "bench/output.hpp"
#include "cli/generate.hpp"
#include "cli/models.hpp"
#include "cli/world.hpp"

namespace krylith::cli {
namespace {

bool has_own_modes(const Settings& settings, const Input& matrix) {
    return settings.near_null.empty() && matrix.generator() &&
           matrix.generator()->kind == Generator::Kind::elasticity;
}

}  // namespace

Device open_device(const std::string& name) {
    return detail::device_named(name, World::rank_on_node());
}

Input::Input(const std::string& name, MarketReader::Content content)
    : name_(name), generator_(Generator::parse(name)) {
    if (!generator_) reader_.emplace(name, content);
}

bool Input::is_complex() const {
    return reader_ && reader_->header().field == MarketHeader::Field::complex;
}

std::string Input::describe_file() const {
    return reader_.value().header().file_format +
           (rhs_.has_value() ? "; with a right-hand side" : "") +
           (header().unread_rhs.empty()
                ? ""
                : "; its right-hand side is not read: " + header().unread_rhs) +
           (guess_.has_value() ? "; with a first guess" : "");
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
        const auto data = std::make_shared<MarketData<T>>(reader_->read<T>(
            [&](double share) {
                status.show(fmt::format("reading {}: {:.0f}%", name_, 100 * share));
            },
            max_rows));
        has_more_ = data->header.has_more || !data->header.unread_rhs.empty() ||
                    !data->rhs.empty() || !data->guess.empty();
        if (!data->rhs.empty()) rhs_ = std::move(data->rhs);
        if (!data->guess.empty()) guess_ = std::move(data->guess);
        return deferred(data);
    }
    status.show("generating " + name_);
    if (is_dense()) return deferred(std::make_shared<HostBlock<T>>(generate_dense<T>(*generator_)));
    // Eigen 3.4's sparse matrix has no move constructor.
    const auto matrix = std::make_shared<HostMatrix<T>>();
    generate_sparse<T>(*generator_).swap(*matrix);
    return deferred(matrix);
}

template <Scalar T>
MultiVector<T> Input::vectors(const Space& space, const char* why) {
    const Index rows = space.global_rows();
    const Matrix<T> block = load<T>(space.device(), Format::dense, rows)();
    if (block.rows() != rows) {
        detail::refuse(name_, " is ", block.rows(), " x ", block.cols(), "; expected ", rows,
                       " rows, ", why);
    }
    return clone(DenseMatrix<T>(block)
                     .view()
                     .block(space.first_row(), 0, space.rows(), block.cols())
                     .over(space));
}

template <Scalar T>
MultiVector<T> hashed_vectors(const Space& space, Index cols) {
    MultiVector<T> vectors(space, cols);
    upload(hashed_rows<T>(space.global_rows(), cols, {space.first_row(), space.rows()}).data(),
           space.rows(), vectors);
    return vectors;
}

namespace {

ScalarName widest_scalar(const Input& file) {
    return file.is_complex() ? ScalarName::complex128 : ScalarName::float64;
}

/// `fields` is a column of labels. Otherwise an array file holds vectors, and a coordinate file a
/// matrix.
template <Scalar T>
void read_input(const std::string& name, const std::string& path, const Space& rows,
                Inputs& inputs) {
    const Space own(Device::host(), rows.rows(), rows.distribution());
    Input file(path,
               name == "fields" ? MarketReader::Content::vectors : MarketReader::Content::matrix);
    if (name == "fields") {
        const MultiVector<double> column =
            file.vectors<double>(own, "a label for each row of the matrix");
        std::vector<Index> labels;
        for (const double label : std::span(column.data(), column.cols() > 0 ? rows.rows() : 0)) {
            if (label != std::floor(label) || std::abs(label) > 1e15)
                detail::refuse(path, " holds ", label, "; expected whole numbers");
            labels.push_back(static_cast<Index>(label));
        }
        if (column.cols() != 1)
            detail::refuse(path, " has ", column.cols(), " columns; expected 1");
        inputs.set(name, labels);
    } else if (file.is_dense() && name != "pressure_mass" && name != "gradient") {
        with_scalar(widest_scalar(file), [&]<Scalar Own>() {
            if (rows.distribution())
                return void(inputs.set(
                    name,
                    file.vectors<Own>(own, "one for each row of the matrix on several ranks")));
            inputs.set(name,
                       DenseMatrix<Own>(file.load<Own>(Device::host(), Format::dense)()).view());
        });
    } else {
        require_one_rank("--input " + name);
        inputs.set(name, file.load<T>(rows.device(), Format::automatic)());
    }
}

}  // namespace

template <Scalar T>
Inputs inputs_for(const Settings& settings, const Input& matrix, const Space& rows) {
    Inputs inputs;
    if (!settings.near_null.empty()) {
        Input file(settings.near_null, MarketReader::Content::vectors);
        const char* why = "one for each row of the matrix";
        const Space own(Device::host(), rows.rows(), rows.distribution());
        // Its values may all be real, whatever its banner says.
        with_scalar(widest_scalar(file), [&]<Scalar Own>() {
            inputs.set("near_null_space", file.vectors<Own>(own, why));
        });
    } else if (has_own_modes(settings, matrix)) {
        const std::vector<double> modes =
            rigid_body_modes(matrix.generator()->size, {rows.first_row(), rows.rows()});
        inputs.set("near_null_space",
                   View<const double>(Device::host(), modes.data(), rows.rows(), 6));
    }
    for (const auto& [name, path] : settings.inputs) read_input<T>(name, path, rows, inputs);
    return inputs;
}

Config config_for(const Config& asked, const Settings& settings, const Input& matrix) {
    if (!has_own_modes(settings, matrix)) return asked;
    return detail::with_key_throughout(asked, "unknowns_per_node", 3, false);
}

#define KRYLITH_INSTANTIATE(T)                                                     \
    template std::function<Matrix<T>()> Input::load(const Device&, Format, Index); \
    template MultiVector<T> Input::vectors(const Space&, const char*);             \
    template Inputs inputs_for<T>(const Settings&, const Input&, const Space&);    \
    template MultiVector<T> hashed_vectors(const Space&, Index);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::cli
