#include <krylith/market.hpp>

#include <krylith/algebra.hpp>
#include <krylith/formats.hpp>

#include "device/build.hpp"
#include "formats/market/fields.hpp"

namespace krylith {

using detail::Fields;
using detail::Lines;
using detail::shown;
using Field = MarketHeader::Field;
using Symmetry = MarketHeader::Symmetry;

namespace {

std::string lower_case(std::string_view word) {
    std::string lower(word);
    for (char& c : lower) c = c >= 'A' && c <= 'Z' ? static_cast<char>(c - 'A' + 'a') : c;
    return lower;
}

/// The place of the banner's next word among `choices`.
int choose(const Lines& lines, Fields& banner, const char* what,
           std::initializer_list<std::string_view> choices) {
    const std::string_view word = banner.word();
    const auto* choice = std::find(choices.begin(), choices.end(), lower_case(word));
    if (choice != choices.end()) return static_cast<int>(choice - choices.begin());
    std::string listed;
    for (const std::string_view name : choices)
        listed.append(listed.empty() ? "" : ", ").append(name);
    lines.refuse("the banner's ", what, " is ", word.empty() ? "missing" : shown(word),
                 "; expected one of ", listed);
}

template <Scalar T>
T mirror_of(T value, Symmetry symmetry) {
    if constexpr (is_complex<T>) {
        if (symmetry == Symmetry::hermitian) return std::conj(value);
    }
    return symmetry == Symmetry::skew_symmetric ? -value : value;
}

}  // namespace

struct MarketReader::State {
    Lines lines;
    MarketHeader header{};
    /// The `vector` object, whose lines have no column.
    bool vector = false;
    bool consumed = false;
    /// A plain column of numbers, whose first has been met in the search for a banner.
    std::optional<Fields> first_number{};

    /// The next line that is neither blank nor a comment.
    std::optional<Fields> next_fields() {
        while (const auto line = lines.next()) {
            if (Fields fields(lines, *line);
                !fields.at_end() && !(first_number && fields.starts_with('#')))
                return fields;
        }
        return std::nullopt;
    }

    void read_banner(Content content) {
        std::string_view line;
        do {
            const auto next = lines.next();
            if (!next) lines.refuse("the file is empty; expected a %%MatrixMarket banner");
            line = next->starts_with("\xEF\xBB\xBF") ? next->substr(3) : *next;
        } while (line.find_first_not_of(" \t") == std::string_view::npos ||
                 (content == Content::vectors && line.starts_with('#')));

        Fields banner(lines, line);
        if (content == Content::vectors && !banner.at_end() &&
            line.find('\0') == std::string_view::npos) {
            first_number.emplace(banner);
            header = {0, 1, 0, true};
            return;
        }
        if (const std::string_view first = banner.word(); lower_case(first) != "%%matrixmarket") {
            lines.refuse("the file starts with ", shown(first),
                         "; expected a %%MatrixMarket banner, in ASCII or UTF-8");
        }
        vector = choose(lines, banner, "object", {"matrix", "vector"}) == 1;
        header.dense = choose(lines, banner, "format", {"coordinate", "array"}) == 1;
        header.field = static_cast<Field>(
            choose(lines, banner, "field", {"real", "integer", "complex", "pattern", "double"}) %
            4);
        header.symmetry = static_cast<Symmetry>(choose(
            lines, banner, "symmetry", {"general", "symmetric", "skew-symmetric", "hermitian"}));
        banner.expect_end("a banner of five words");
        if (header.field == Field::pattern &&
            (header.dense || header.symmetry == Symmetry::skew_symmetric)) {
            lines.refuse("a pattern has no values, so it cannot be an array or skew-symmetric");
        }
    }

    void read_sizes() {
        auto fields = next_fields();
        if (!fields) lines.refuse("the file ends before the line of sizes");
        const auto size = [&](const char* what) {
            const Index value = fields->integer(what);
            if (value < 0) lines.refuse(what, " is ", value, "; expected 0 or more");
            return value;
        };
        header.rows = size("the number of rows");
        header.cols = vector ? 1 : size("the number of columns");
        if (header.symmetry != Symmetry::general && header.rows != header.cols) {
            lines.refuse("the matrix is ", header.rows, " x ", header.cols,
                         ", but its symmetry needs a square one");
        }
        if (!header.dense) {
            header.stored_entries = size("the number of entries");
        } else if (__builtin_mul_overflow(header.rows, header.cols, &header.stored_entries)) {
            lines.refuse("an array of ", header.rows, " x ", header.cols, " is too large");
        } else if (header.symmetry != Symmetry::general) {
            header.stored_entries = (header.stored_entries - header.rows) / 2 +
                                    (header.symmetry == Symmetry::skew_symmetric ? 0 : header.rows);
        }
        fields->expect_end(header.dense ? "the sizes of an array, without a count of entries"
                                        : "the sizes and the count of entries");
        check_promise();
    }

    Index most_entries() const {
        return header.stored_entries * (header.symmetry == Symmetry::general ? 1 : 2);
    }

    void check_promise() const {
        const auto entries = static_cast<double>(header.stored_entries);
        const auto bytes = lines.most_bytes();
        if (bytes && 2 * entries > static_cast<double>(*bytes)) {
            lines.refuse("the header promises ", header.stored_entries,
                         " entries, more than a file of this size can hold");
        }
        require_memory(entries * (header.symmetry == Symmetry::general ? 1 : 2),
                       static_cast<double>(header.rows) + static_cast<double>(header.cols));
    }

    void require_memory(double entries, double rows_and_columns) const {
        const double needed =
            entries * detail::memory_per_entry + rows_and_columns * detail::memory_per_row;
        if (needed <= detail::memory_limit()) return;
        lines.refuse("a matrix of these sizes needs ", needed,
                     " bytes of memory or more, and there are ", detail::memory_limit());
    }

    template <Scalar T>
    MarketData<T> read_column(Index max_rows) {
        MarketData<T> data{header};
        Index& rows = data.header.rows;
        const auto add = [&](Fields fields) {
            if (rows == max_rows)
                lines.refuse("the column has more than the ", max_rows, " numbers expected");
            if (rows % (1 << 20) == 0) require_memory(2 * static_cast<double>(rows), 0);
            data.values.push_back(read_value<T>(fields));
            fields.expect_end("one number on a line, or a %%MatrixMarket banner at the top");
            data.row_indices.push_back(rows++);
            lines.count_entry();
        };
        add(*first_number);
        while (const auto fields = next_fields()) add(*fields);
        data.col_indices.resize(data.values.size());
        data.header.stored_entries = rows;
        return data;
    }

    Index read_index(Fields& fields, const char* what, Index limit) const {
        const Index index = fields.integer(what);
        if (index < 1 || index > limit)
            lines.refuse(what, " is ", index, ", which is out of range; expected 1 to ", limit);
        return index - 1;
    }

    template <Scalar T>
    T read_value(Fields& fields) const {
        if (header.field == Field::pattern) return 1;
        const auto real = fields.number<Real<T>>("the value");
        if constexpr (is_complex<T>) {
            if (header.field == Field::complex)
                return {real, fields.number<Real<T>>("the imaginary part")};
        }
        return real;
    }

    /// Where an array's column starts in the file.
    Index first_stored_row(Index col) const {
        if (header.symmetry == Symmetry::general) return 0;
        return header.symmetry == Symmetry::skew_symmetric ? col + 1 : col;
    }
};

MarketReader::MarketReader(const std::filesystem::path& path, Content content)
    : state_(std::make_shared<State>(State{Lines(path)})) {
    state_->read_banner(content);
    if (!state_->first_number) state_->read_sizes();
}

const MarketHeader& MarketReader::header() const { return state_->header; }

template <class T>
MarketData<T> MarketReader::read(const std::function<void(double)>& progress, Index max_rows) {
    State& state = *state_;
    const MarketHeader& header = state.header;
    if (header.field == Field::complex && !is_complex<T>)
        state.lines.refuse("the file is complex; expected real values");
    if (std::exchange(state.consumed, true))
        state.lines.refuse("the entries have been read already");

    if (state.first_number) return state.read_column<T>(max_rows);

    // Reserved pages cost nothing until they are written.
    MarketData<T> data{header};
    data.row_indices.reserve(state.most_entries());
    data.col_indices.reserve(state.most_entries());
    data.values.reserve(state.most_entries());
    const auto add = [&](Index i, Index j, T value) {
        data.row_indices.push_back(i);
        data.col_indices.push_back(j);
        data.values.push_back(value);
    };
    Index row = state.first_stored_row(0), col = 0;
    bool has_lower = false, has_upper = false;
    for (Index k = 0; k < header.stored_entries; ++k) {
        auto fields = state.next_fields();
        if (!fields)
            state.lines.refuse("the file ends after ", k, " of its ", header.stored_entries,
                               " entries");
        if (!header.dense) {
            row = state.read_index(*fields, "the row", header.rows);
            col = state.vector ? 0 : state.read_index(*fields, "the column", header.cols);
        }
        const T value = state.read_value<T>(*fields);
        fields->expect_end("one entry on a line");
        state.lines.count_entry();
        add(row, col, value);
        if (header.symmetry != Symmetry::general && row != col) {
            (row > col ? has_lower : has_upper) = true;
            if (has_lower && has_upper) {
                state.lines.refuse(
                    "entries lie on both sides of the diagonal, but the banner says that one side "
                    "is mirrored; if the file holds the whole matrix, call it general");
            }
            add(col, row, mirror_of(value, header.symmetry));
        } else if (header.symmetry == Symmetry::skew_symmetric && value != T{}) {
            state.lines.refuse("a skew-symmetric matrix cannot have a nonzero on its diagonal");
        }
        if (header.dense && ++row == header.rows) row = state.first_stored_row(++col);
        if (progress && k % (1 << 18) == 0)
            progress(static_cast<double>(k) / static_cast<double>(header.stored_entries));
    }
    if (state.next_fields())
        state.lines.refuse("the file has more than the ", header.stored_entries,
                           " entries that it declares");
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
