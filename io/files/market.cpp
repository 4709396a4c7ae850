#include "io/files/market.hpp"

namespace krylith::detail {
namespace {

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

/// A spreadsheet may put a line's one number in quotes, and end it with separators.
std::string_view cell_of(std::string_view line) {
    line = line.substr(0, line.find_last_not_of(" \t,;") + 1);
    line.remove_prefix(std::min(line.find_first_not_of(" \t"), line.size()));
    const bool is_quoted =
        line.size() > 1 && (line[0] == '"' || line[0] == '\'') && line.back() == line[0];
    return is_quoted ? line.substr(1, line.size() - 2) : line;
}

}  // namespace

MarketParser::MarketParser(Bytes& bytes, MarketReader::Content content) : lines_(bytes) {
    read_banner(content);
    if (!first_number_) read_sizes();
}

/// The next line that is neither blank nor a comment.
std::optional<Fields> MarketParser::next_fields() {
    while (const auto line = lines_.next()) {
        if (Fields fields(lines_, first_number_ ? cell_of(*line) : *line);
            !fields.at_end() && !(first_number_ && fields.starts_with('#')))
            return fields;
    }
    return std::nullopt;
}

void MarketParser::read_banner(MarketReader::Content content) {
    std::string_view line;
    do {
        const auto next = lines_.next();
        if (!next) lines_.refuse("the file is empty; expected a %%MatrixMarket banner");
        line = next->starts_with("\xEF\xBB\xBF") ? next->substr(3) : *next;
    } while (line.find_first_not_of(" \t") == std::string_view::npos ||
             (content == MarketReader::Content::vectors && line.starts_with('#')));

    Fields banner(lines_, line);
    if (content == MarketReader::Content::vectors && !banner.at_end() &&
        line.find('\0') == std::string_view::npos) {
        first_number_.emplace(lines_, cell_of(line));
        header_ = {.cols = 1, .dense = true, .file_format = "a column of numbers"};
        return;
    }
    if (const std::string_view first = banner.word();
        lower_case(first) != "%%matrixmarket" && lower_case(first) != "%matrixmarket") {
        lines_.refuse("the file starts with ", shown(first),
                      "; expected a %%MatrixMarket banner, in ASCII or UTF-8, or a file of "
                      "Harwell-Boeing, NumPy, SciPy or PETSc");
    }
    is_vector_ = choose(lines_, banner, "object", {"matrix", "vector"}) == 1;
    header_.dense = choose(lines_, banner, "format", {"coordinate", "array"}) == 1;
    header_.field = static_cast<Field>(
        choose(lines_, banner, "field", {"real", "integer", "complex", "pattern", "double"}) % 4);
    header_.symmetry = static_cast<Symmetry>(choose(
        lines_, banner, "symmetry", {"general", "symmetric", "skew-symmetric", "hermitian"}));
    banner.expect_end("a banner of five words");
    if (header_.field == Field::pattern &&
        (header_.dense || header_.symmetry == Symmetry::skew_symmetric)) {
        lines_.refuse("a pattern has no values, so it cannot be an array or skew-symmetric");
    }
}

void MarketParser::read_amgx_words(Fields words) {
    header_.file_format = "AmgX's Matrix Market";
    while (!words.at_end()) {
        const std::string word = lower_case(words.word());
        has_rhs_ |= word == "rhs";
        has_guess_ |= word == "solution";
        if (word == "base0") base_ = 0;
        Index size = 0;
        std::from_chars(word.data(), word.data() + word.size(), size);
        if (size > 1) block_size_ = size;
        if (word == "diagonal")
            lines_.refuse("AmgX's separate diagonal is not read; save it among the entries");
    }
}

void MarketParser::read_sizes() {
    std::optional<Fields> fields;
    while (const auto line = lines_.next()) {
        Fields words(lines_, *line);
        if (!words.at_end()) {
            fields.emplace(words);
            break;
        }
        const std::string first = lower_case(words.word());
        if (first == "%%amgx" || first == "%%nvamg") read_amgx_words(words);
    }
    if (!fields) lines_.refuse("the file ends before the line of sizes");
    const auto size = [&](const char* what) {
        const Index value = fields->integer(what);
        if (value < 0) lines_.refuse(what, " is ", value, "; expected 0 or more");
        return value;
    };
    header_.rows = size("the number of rows");
    header_.cols = is_vector_ ? 1 : size("the number of columns");
    if (!header_.dense) {
        header_.stored_entries = size("the number of entries");
    } else if (__builtin_mul_overflow(header_.rows, header_.cols, &header_.stored_entries)) {
        lines_.refuse("an array of ", header_.rows, " x ", header_.cols, " is too large");
    } else if (header_.symmetry != Symmetry::general && header_.rows == header_.cols) {
        header_.stored_entries = (header_.stored_entries - header_.rows) / 2 +
                                 (header_.symmetry == Symmetry::skew_symmetric ? 0 : header_.rows);
    }
    fields->expect_end(header_.dense ? "the sizes of an array, without a count of entries"
                                     : "the sizes and the count of entries");
    check_promise(lines_, header_, 2);
}

template <Scalar T>
MarketData<T> MarketParser::read_column(Index max_rows) {
    MarketData<T> data{header_};
    Index& rows = data.header.rows;
    const auto add = [&](Fields fields) {
        if (rows == max_rows)
            lines_.refuse("the column has more than the ", max_rows, " numbers expected");
        if (rows % (1 << 20) == 0) require_memory(lines_, 2 * static_cast<double>(rows), 0);
        data.values.push_back(read_value<T>(fields));
        fields.expect_end("one number on a line, or a %%MatrixMarket banner at the top");
        data.row_indices.push_back(rows++);
        lines_.count_entry();
    };
    add(*first_number_);
    while (const auto fields = next_fields()) add(*fields);
    data.col_indices.resize(data.values.size());
    data.header.stored_entries = rows;
    return data;
}

Index MarketParser::read_index(Fields& fields, const char* what, Index limit) const {
    const Index index = fields.integer(what);
    if (index < base_ || index - base_ >= limit) {
        lines_.refuse(what, " is ", index, ", which is out of range; expected ", base_, " to ",
                      limit - 1 + base_);
    }
    return index - base_;
}

template <Scalar T>
T MarketParser::read_value(Fields& fields) const {
    if (header_.field == Field::pattern) return 1;
    const auto real = fields.number<Real<T>>("the value");
    if constexpr (is_complex<T>) {
        if (header_.field == Field::complex)
            return {real, fields.number<Real<T>>("the imaginary part")};
    }
    return real;
}

/// Where an array's column starts in the file.
Index MarketParser::first_stored_row(Index col) const {
    if (header_.symmetry == Symmetry::general) return 0;
    return header_.symmetry == Symmetry::skew_symmetric ? col + 1 : col;
}

/// AmgX itself writes each vector's length before it; its manual's files have only the values.
template <Scalar T>
void MarketParser::read_amgx_vectors(MarketData<T>& data) {
    const Index rhs_rows = has_rhs_ ? header_.rows : 0, guess_rows = has_guess_ ? header_.cols : 0;
    const Index values = rhs_rows + guess_rows, lengths = Index{has_rhs_} + Index{has_guess_};
    std::vector<T> all;
    bool starts_with_length = false, has_long_values = false;
    while (std::ssize(all) < values + lengths) {
        auto fields = next_fields();
        if (!fields) break;
        Fields rest = *fields;
        const std::string_view first = rest.word();
        if (all.empty()) starts_with_length = first == text(has_rhs_ ? rhs_rows : guess_rows);
        if (all.size() == 1) has_long_values = first.size() > 12;
        all.push_back(rest.at_end() ? fields->number<Real<T>>("the value")
                                    : read_value<T>(*fields));
        fields->expect_end("one value of a vector on a line");
        lines_.count_entry();
    }
    auto next = all.begin();
    // One of AmgX's own that is cut short may have as many lines as one without lengths.
    const bool has_lengths = std::ssize(all) > values || (starts_with_length && has_long_values);
    if (std::ssize(all) != values + (has_lengths ? lengths : 0)) {
        lines_.refuse("the file ends after ", all.size(), " of the ",
                      values + (has_lengths ? lengths : 0), " lines of its vectors");
    }
    const auto take = [&](std::vector<T>& vector, Index rows) {
        if (has_lengths && *next++ != static_cast<Real<T>>(rows))
            lines_.refuse("a vector after the entries does not start with its length, ", rows);
        vector.assign(next, next + rows);
        next += rows;
    };
    if (has_rhs_) take(data.rhs, rhs_rows);
    if (has_guess_) take(data.guess, guess_rows);
}

template <Scalar T>
MarketData<T> MarketParser::read(const std::function<void(double)>& progress, Index max_rows) {
    if (header_.field == Field::complex && !is_complex<T>)
        lines_.refuse("the file is complex; expected real values");
    if (first_number_) return read_column<T>(max_rows);

    // Reserved pages cost nothing until they are written.
    const Index most_entries =
        header_.stored_entries * (header_.symmetry == Symmetry::general ? 1 : 2);
    MarketData<T> data{header_};
    data.row_indices.reserve(most_entries);
    data.col_indices.reserve(most_entries);
    data.values.reserve(most_entries);
    const auto add = [&](Index i, Index j, T value) {
        data.row_indices.push_back(i);
        data.col_indices.push_back(j);
        data.values.push_back(value);
    };
    Index row = first_stored_row(0), col = 0;
    bool has_lower = false, has_upper = false;
    std::vector<Index> in_diagonal_blocks;
    for (Index k = 0; k < header_.stored_entries; ++k) {
        auto fields = next_fields();
        if (!fields)
            lines_.refuse("the file ends after ", k, " of its ", header_.stored_entries,
                          " entries");
        if (!header_.dense) {
            row = read_index(*fields, "the row", header_.rows);
            col = is_vector_ ? 0 : read_index(*fields, "the column", header_.cols);
        }
        const T value = read_value<T>(*fields);
        fields->expect_end("one entry on a line");
        lines_.count_entry();
        add(row, col, value);
        if (header_.symmetry != Symmetry::general && row != col &&
            row / block_size_ == col / block_size_) {
            in_diagonal_blocks.push_back(std::ssize(data.values) - 1);
        } else if (header_.symmetry != Symmetry::general && row != col) {
            (row > col ? has_lower : has_upper) = true;
            if (has_lower && has_upper) {
                lines_.refuse(
                    "entries lie on both sides of the diagonal, but the banner says that one side "
                    "is mirrored; if the file holds the whole matrix, call it general");
            }
            add(col, row, mirror_of(value, header_.symmetry));
        } else if (header_.symmetry == Symmetry::skew_symmetric && value != T{}) {
            lines_.refuse("a skew-symmetric matrix cannot have a nonzero on its diagonal");
        }
        if (header_.dense && ++row == header_.rows) row = first_stored_row(++col);
        if (progress && k % (1 << 18) == 0)
            progress(static_cast<double>(k) / static_cast<double>(header_.stored_entries));
    }
    // AmgX reads whole blocks, so in its own files those on the diagonal have both triangles.
    const auto below = std::ranges::count_if(
        in_diagonal_blocks, [&](Index k) { return data.row_indices[k] > data.col_indices[k]; });
    if (below == 0 || below == std::ssize(in_diagonal_blocks)) {
        for (const Index k : in_diagonal_blocks)
            add(data.col_indices[k], data.row_indices[k],
                mirror_of(data.values[k], header_.symmetry));
    }
    read_amgx_vectors(data);
    if (next_fields())
        lines_.refuse("the file has more than the ", header_.stored_entries,
                      " entries that it declares");
    return data;
}

#define KRYLITH_INSTANTIATE(T) \
    template MarketData<T> MarketParser::read(const std::function<void(double)>&, Index);
KRYLITH_FOR_EACH_SCALAR(KRYLITH_INSTANTIATE)

}  // namespace krylith::detail
