// Duff, Grimes and Lewis, "Users' guide for the Harwell-Boeing sparse matrix collection", 1992, and
// "The Rutherford-Boeing sparse matrix collection", 1997.

#include "io/files/fields.hpp"
#include "io/files/parsers.hpp"

namespace krylith::detail {
namespace {

/// A format of Fortran's with one repeated field, such as (16I5), (1P,4D20.12) or (4(1X,E19.11)).
struct CardFormat {
    Index count = 1, width = 0, decimals = 0, scale = 0;

    CardFormat() = default;
    CardFormat(const Lines& lines, std::string_view spelled) {
        std::string plain = lower_case(spelled);
        std::erase_if(plain, [](char c) { return c == ' ' || c == ')'; });
        std::string_view rest = plain;
        const auto number = [&](Index otherwise) {
            int value = 0;
            const auto [stop, error] =
                std::from_chars(rest.data(), rest.data() + rest.size(), value);
            rest.remove_prefix(stop - rest.data());
            return error == std::errc{} ? value : otherwise;
        };
        const auto skips = [&](std::string_view letters) {
            const bool does = !rest.empty() && letters.find(rest[0]) != letters.npos;
            rest.remove_prefix(does ? 1 : 0);
            return does;
        };
        // Before the field come counts of groups, a scale, and blanks that lead each repeat.
        Index repeat = number(1), blanks = 0;
        for (; !rest.empty() && count < 1 << 20; repeat = number(1)) {
            if (blanks == 0 && skips("(")) {
                count *= repeat;
            } else if (skips("p")) {
                scale = repeat;
            } else if (skips("x")) {
                blanks += repeat;
            } else if (!skips(",")) {
                break;
            }
        }
        count *= repeat;
        const bool is_whole = rest.starts_with('i'), is_known = skips("iedfg");
        skips("sn");
        width = number(0);
        if (skips(".")) decimals = number(0);
        if (is_whole) decimals = 0;
        if (skips("e")) number(0);
        if (!is_known || !rest.empty() || count < 1 || width < 1 || blanks < 0 ||
            (blanks > 0 && repeat != 1))
            lines.refuse("the format ", shown(spelled),
                         " is not read; expected one such as (16I5) or (1P,4E20.12)");
        width += blanks;
    }
};

class BoeingParser {
public:
    explicit BoeingParser(Bytes& file) : file_(file), lines_(file) {}

    Contents read() {
        MarketHeader& header = contents_.header;
        header_line();
        Fields counts(lines_, header_line());
        for (int k = 0; k < 4; ++k) counts.word();
        const bool has_rhs = !counts.at_end() && counts.integer("the count of lines") > 0;
        header.file_format = "Rutherford- or Harwell-Boeing";
        read_type();
        read_formats(header.field == Field::pattern ? 2 : has_rhs ? 4 : 3);
        if (has_rhs) read_rhs_header();
        read_columns(contents_, formats_[2]);
        contents_.mirror(file_);
        if (has_rhs && formats_[3].width > 0) read_rhs();
        if (has_rhs && formats_[3].width == 0)
            header.unread_rhs = "it belongs to a pattern, which has no values";
        // A compressed file's checksum is at its end.
        while (lines_.next()) {
        }
        return std::move(contents_);
    }

private:
    std::string_view header_line() {
        const auto line = lines_.next();
        if (!line) lines_.refuse("the file ends within its header");
        return *line;
    }

    void read_type() {
        MarketHeader& header = contents_.header;
        Fields fields(lines_, header_line());
        const std::string type = lower_case(fields.word());
        if (!type.ends_with('a'))
            lines_.refuse(
                "the matrix is a sum of elements; expected an assembled one, such as RUA");
        header.field = type[0] == 'r'   ? Field::real
                       : type[0] == 'c' ? Field::complex
                       : type[0] == 'i' ? Field::integer
                                        : Field::pattern;
        header.symmetry = type[1] == 's'   ? Symmetry::symmetric
                          : type[1] == 'h' ? Symmetry::hermitian
                          : type[1] == 'z' ? Symmetry::skew_symmetric
                                           : Symmetry::general;
        header.rows = fields.integer("the number of rows");
        header.cols = fields.integer("the number of columns");
        header.stored_entries = fields.integer("the number of entries");
        check_promise(lines_, header, 1);
    }

    /// Those of the pointers, the indices, the values and the right-hand sides.
    void read_formats(int needed) {
        const std::string_view line = header_line();
        int found = 0;
        for (std::size_t k = 0, depth = 0, start = 0; k < line.size() && found < needed; ++k) {
            if (line[k] == '(' && depth++ == 0) start = k;
            if (line[k] == ')' && depth > 0 && --depth == 0)
                formats_[found++] = CardFormat(lines_, line.substr(start, k + 1 - start));
        }
        if (found < needed) lines_.refuse("the line has ", found, " formats; expected ", needed);
    }

    void read_rhs_header() {
        Fields fields(lines_, header_line());
        rhs_type_ = lower_case(fields.word());
        // A blank may stand for the G of a first guess, before the X of a solution.
        if (fields.starts_with('X') || fields.starts_with('x')) fields.word();
        if (!rhs_type_.starts_with('f') && !rhs_type_.starts_with('m'))
            lines_.refuse("the right-hand sides have the type ", shown(rhs_type_),
                          "; expected F or M");
        rhs_ = {contents_.header.rows, fields.integer("the number of right-hand sides")};
        rhs_.field = contents_.header.field;
        if (rhs_type_[0] == 'm') rhs_.stored_entries = fields.integer("their number of entries");
        check_promise(lines_, rhs_, 1);
        require_memory(lines_,
                       static_cast<double>(rhs_.cols) *
                           static_cast<double>(std::max(rhs_.rows, contents_.header.cols)),
                       0);
    }

    void read_rhs() {
        if (rhs_type_[0] == 'm') {
            Contents sparse{rhs_};
            read_columns(sparse, formats_[3]);
            contents_.rhs = sparse.columns(file_);
        } else {
            contents_.rhs = numbers(formats_[3], rhs_.rows * rhs_.cols, "right-hand sides");
        }
        if (rhs_type_.find('g') != std::string::npos)
            contents_.guess =
                numbers(formats_[3], contents_.header.cols * rhs_.cols, "first guesses");
    }

    void read_columns(Contents& matrix, const CardFormat& format) {
        const Index entries = matrix.header.stored_entries;
        const std::vector<Index> offsets =
            indices(formats_[0], matrix.header.cols + 1, "column pointers");
        std::vector<Index> rows = indices(formats_[1], entries, "row indices");
        matrix.values = matrix.header.field == Field::pattern ? Numbers{std::vector(entries, 1.0)}
                                                              : numbers(format, entries, "values");
        matrix.place_compressed(file_, offsets, std::move(rows), false, 1);
    }

    /// The fields of a card may touch. Some writers, SciPy among them, make them narrower than
    /// their format says; so where blanks set off the right number of fields, those count.
    void split(std::string_view line, const CardFormat& format, Index count) {
        cells_.clear();
        bool are_fields = true;
        for (Fields fields(lines_, line); !fields.at_end() && are_fields;) {
            const std::string_view word = cells_.emplace_back(fields.word());
            are_fields = std::ssize(word) <= format.width &&
                         std::isalpha(static_cast<unsigned char>(word.back())) == 0;
        }
        if (lines_.was_unended() && std::ssize(line) < count * format.width)
            lines_.refuse("the file ends within a line");
        if (are_fields && std::ssize(cells_) == count) return;
        cells_.clear();
        for (Index k = 0; k < count; ++k) {
            if (k * format.width >= std::ssize(line))
                lines_.refuse("the line has ", k, " fields; expected ", count);
            cells_.push_back(line.substr(k * format.width, format.width));
        }
    }

    /// Each block of numbers starts on a new line.
    template <class Take>
    void read_block(const CardFormat& format, Index count, const char* what, const Take& take) {
        for (Index done = 0; done < count; done += format.count) {
            const auto line = lines_.next();
            if (!line) lines_.refuse("the file ends after ", done, " of its ", count, " ", what);
            split(*line, format, std::min(format.count, count - done));
            for (const std::string_view cell : cells_) {
                // Fortran skips blanks, as in 0.1E 01.
                std::string field(cell);
                std::erase(field, ' ');
                if (field.empty()) lines_.refuse("a field of the ", what, " is blank");
                take(field);
                lines_.count_entry();
            }
        }
    }

    std::vector<Index> indices(const CardFormat& format, Index count, const char* what) {
        std::vector<Index> all;
        read_block(format, count, what, [&](const std::string& field) {
            all.push_back(Fields(lines_, field).integer("an index"));
        });
        return all;
    }

    Numbers numbers(const CardFormat& format, Index count, const char* what) {
        const bool is_complex = contents_.header.field == Field::complex;
        Numbers all;
        read_block(format, count * (is_complex ? 2 : 1), what, [&](const std::string& field) {
            double value = Fields(lines_, field).number<double>("the value");
            // The format supplies a point that is missing, and scales what has no exponent.
            const Index shift = (field.find('.') == field.npos ? format.decimals : 0) +
                                (field.find_first_of("eEdD+-", 1) == field.npos ? format.scale : 0);
            if (shift != 0) value /= std::pow(10.0, static_cast<double>(shift));
            (is_complex && all.imaginary.size() < all.real.size() ? all.imaginary : all.real)
                .push_back(value);
        });
        return all;
    }

    Bytes& file_;
    Lines lines_;
    Contents contents_;
    CardFormat formats_[4];
    std::string rhs_type_;
    MarketHeader rhs_;
    std::vector<std::string_view> cells_;
};

}  // namespace

Contents read_boeing(Bytes& file) { return BoeingParser(file).read(); }

}  // namespace krylith::detail
