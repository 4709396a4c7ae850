#pragma once

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <string>

#include "io/files/lines.hpp"

namespace krylith::detail {

/// The fields of one line, between blanks and tabs.
class Fields {
public:
    Fields(const Lines& lines, std::string_view line) : lines_(lines), rest_(line) {
        skip_blanks();
    }

    /// A comment counts as the end.
    bool at_end() const { return rest_.empty() || rest_.front() == '%'; }
    bool starts_with(char c) const { return rest_.starts_with(c); }
    void expect_end(const char* expected) {
        if (!at_end()) lines_.refuse("found an extra ", shown(word()), "; expected ", expected);
    }

    std::string_view word() {
        const std::string_view word(rest_.begin(),
                                    std::find_if(rest_.begin(), rest_.end(), is_blank));
        rest_.remove_prefix(word.size());
        skip_blanks();
        return word;
    }

    Index integer(const char* what) {
        Index value = 0;
        if (take_plain(value)) return value;
        const std::string_view field = required(what);
        const std::errc error = parse(field, value);
        if (error == std::errc::result_out_of_range)
            lines_.refuse(what, " is ", shown(field), ", which is too large");
        if (error != std::errc{})
            lines_.refuse(what, " is ", shown(field), "; expected a whole number");
        return value;
    }

    template <class R>
    R number(const char* what) {
        R value = 0;
        if (take_plain(value)) return value;
        const std::string_view field = required(what);
        return parse(field, value) == std::errc{} ? value : unusual_number<R>(field, what);
    }

private:
    static bool is_blank(char c) { return c == ' ' || c == '\t'; }
    void skip_blanks() {
        while (!rest_.empty() && is_blank(rest_.front())) rest_.remove_prefix(1);
    }
    std::string_view required(const char* what) {
        if (at_end()) lines_.refuse("the line ends before ", what);
        return word();
    }

    /// Nearly every field is one that from_chars takes whole, and so needs no search for its end.
    template <class Value>
    bool take_plain(Value& value) {
        const char* end = rest_.data() + rest_.size();
        const auto [stop, error] = std::from_chars(rest_.data(), end, value);
        if (error != std::errc{} || (stop != end && !is_blank(*stop))) return false;
        rest_ = {stop, end};
        skip_blanks();
        return true;
    }

    template <class Value>
    static std::errc parse(std::string_view field, Value& value) {
        if (field.size() > 1 && field[0] == '+' && field[1] != '-') field.remove_prefix(1);
        const char* end = field.data() + field.size();
        const auto result = std::from_chars(field.data(), end, value);
        return result.ptr == end ? result.ec : std::errc::invalid_argument;
    }

    /// Fortran's 1.5D+3 and 0.15+104, and numbers too small for the type, which round towards zero.
    template <class R>
    R unusual_number(std::string_view field, const char* what) const {
        std::string spelled(field);
        const std::size_t mark = spelled.find_first_of("dDeE+-", 1);
        if (mark != std::string::npos &&
            std::isalpha(static_cast<unsigned char>(spelled[mark])) != 0) {
            spelled[mark] = 'e';
        } else if (mark != std::string::npos && spelled.size() - mark == 4 &&
                   spelled.find('.') < mark) {
            spelled.insert(mark, 1, 'e');
        }
        R value = 0;
        const std::errc error = parse(spelled, value);
        if (error == std::errc{}) return value;
        if (error != std::errc::result_out_of_range) {
            lines_.refuse(what, " is ", shown(field), "; expected a number",
                          field.find(',') != std::string_view::npos
                              ? ", with a point for decimals and no comma"
                              : "");
        }
        long double wide = 0;
        if (parse(spelled, wide) != std::errc{} || std::fabs(wide) > 1) {
            lines_.refuse(what, " is ", shown(field), ", which is out of the range of ",
                          sizeof(R) == 4 ? "float" : "double");
        }
        return static_cast<R>(wide);
    }

    const Lines& lines_;
    std::string_view rest_;
};

}  // namespace krylith::detail
