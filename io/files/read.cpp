#include <krylith/market.hpp>

#include <krylith/algebra.hpp>
#include <krylith/formats.hpp>

#include "io/files/archive.hpp"
#include "io/files/market.hpp"
#include "io/files/petsc_scalars.hpp"

namespace krylith {
namespace detail {
namespace {

template <Scalar T>
Numbers numbers_of(std::vector<T> values) {
    if constexpr (is_complex<T>) {
        Numbers all;
        for (const T value : values) all.add(value, true);
        return all;
    } else {
        return {std::move(values)};
    }
}

template <Scalar T>
Contents contents_of(MarketData<T> data) {
    return {data.header,
            std::move(data.row_indices),
            std::move(data.col_indices),
            numbers_of(std::move(data.values)),
            numbers_of(std::move(data.rhs)),
            numbers_of(std::move(data.guess))};
}

template <Scalar T>
std::vector<T> values_in(const Bytes& file, Numbers numbers) {
    if constexpr (std::same_as<T, double>) return std::move(numbers.real);
    const auto narrowed = [&](double value) {
        if (std::isfinite(value) && std::abs(value) > std::numeric_limits<Real<T>>::max())
            file.refuse("a value is ", value, ", which is out of the range of float");
        return static_cast<Real<T>>(value);
    };
    std::vector<T> values;
    for (Index k = 0; k < numbers.size(); ++k) {
        values.emplace_back(narrowed(numbers[k].real()));
        if constexpr (is_complex<T>) values.back().imag(narrowed(numbers[k].imag()));
    }
    return values;
}

/// A system's right-hand sides, as a dense matrix.
template <Scalar T>
MarketData<T> rhs_of(MarketData<T> system) {
    Contents places{system.header};
    places.header.cols = std::ssize(system.rhs) / system.header.rows;
    places.header.symmetry = Symmetry::general;
    places.header.has_more = true;
    places.values.real.resize(system.rhs.size());
    places.place_densely(false);
    return {places.header, std::move(places.row_indices), std::move(places.col_indices),
            std::move(system.rhs)};
}

}  // namespace

Contents read_contents(Bytes& file, MarketReader::Content content, int depth) {
    const FileKind kind = kind_of(file);
    if (kind == FileKind::foreign) refuse_foreign(file);
    if (kind == FileKind::boeing) return read_boeing(file);
    if (kind == FileKind::petsc) return read_petsc(file);
    if (kind == FileKind::npy) return NumpyArray(file).contents();
    if (kind == FileKind::tar || kind == FileKind::zip) return read_members(file, content, depth);
    if (kind == FileKind::compressed) {
        Bytes inner = unpacked(file, depth);
        return read_contents(inner, content, depth + 1);
    }
    MarketParser parser(file, content);
    return parser.header().field == Field::complex
               ? contents_of(parser.read<std::complex<double>>({}, INT64_MAX))
               : contents_of(parser.read<double>({}, INT64_MAX));
}

}  // namespace detail

struct MarketReader::State {
    detail::Bytes file;
    Content content;
    /// Matrix Market is parsed in the caller's scalar type, and every other format at once.
    std::optional<detail::MarketParser> market{};
    detail::Contents contents{};
    bool consumed = false;

    State(const std::filesystem::path& path, Content wanted) : file(path), content(wanted) {
        if (const auto kind = kind_of(file);
            kind == detail::FileKind::market || kind == detail::FileKind::unknown) {
            contents.header = market.emplace(file, content).header();
        } else {
            contents = detail::read_contents(file, content, 0);
            detail::check_promise(file, contents.header, 0);
        }
    }

    template <Scalar T>
    MarketData<T> convert() {
        using detail::values_in;
        if (std::same_as<T, std::complex<float>>) detail::reconsider_doubles(file, contents, false);
        if (contents.header.field == MarketHeader::Field::complex && !is_complex<T>)
            file.refuse("the file is complex; expected real values");
        return {contents.header,
                std::move(contents.row_indices),
                std::move(contents.col_indices),
                values_in<T>(file, std::move(contents.values)),
                values_in<T>(file, std::move(contents.rhs)),
                values_in<T>(file, std::move(contents.guess))};
    }
};

MarketReader::MarketReader(const std::filesystem::path& path, Content content)
    : state_(std::make_shared<State>(path, content)) {}

const MarketHeader& MarketReader::header() const { return state_->contents.header; }

void MarketReader::match(const MarketHeader& matrix) {
    if (matrix.eight_bytes == MarketHeader::EightBytes::complex_floats)
        detail::reconsider_doubles(state_->file, state_->contents, true);
}

template <class T>
MarketData<T> MarketReader::read(const std::function<void(double)>& progress, Index max_rows) {
    State& state = *state_;
    // A complex file that was refused can still be read in a complex type.
    const bool fits = is_complex<T> || header().field != MarketHeader::Field::complex;
    if (fits && std::exchange(state.consumed, true))
        state.file.refuse("the entries have been read already");
    MarketData<T> data =
        state.market ? state.market->read<T>(progress, max_rows) : state.convert<T>();
    if (state.content == Content::vectors && !data.header.unread_rhs.empty())
        state.file.refuse("the right-hand side is not read: ", data.header.unread_rhs);
    if (state.content == Content::vectors && !data.rhs.empty())
        return detail::rhs_of(std::move(data));
    return data;
}

template <class T>
Matrix<T> to_device(const Device& device, const MarketData<T>& data, Format format) {
    return {device, data.arrays(),
            format == Format::automatic && data.header.dense ? Format::dense : format};
}

template <class T>
MultiVector<T> read_vectors(const Device& device, const std::filesystem::path& path) {
    return clone(DenseMatrix<T>(
                     device, MarketReader(path, MarketReader::Content::vectors).read<T>().arrays())
                     .view());
}

#define KRYLITH_INSTANTIATE(T)                                                            \
    template MarketData<T> MarketReader::read(const std::function<void(double)>&, Index); \
    template Matrix<T> to_device(const Device&, const MarketData<T>&, Format);            \
    template MultiVector<T> read_vectors(const Device&, const std::filesystem::path&);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith
