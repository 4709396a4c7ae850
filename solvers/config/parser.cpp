// config = name ["(" [entry {"," entry} [","]] ")"]
// entry  = key "=" (config | number | word), or for the first child a config alone

#include <krylith/config.hpp>

#include <algorithm>
#include <charconv>
#include <set>

#include "solvers/config/kinds.hpp"

namespace krylith {

bool detail::is_word_character(char character) {
    return (character >= 'a' && character <= 'z') || (character >= 'A' && character <= 'Z') ||
           (character >= '0' && character <= '9') ||
           std::string_view("_-+.").find(character) != std::string_view::npos;
}

class Config::Parser {
public:
    explicit Parser(std::string_view text) : text_(text) {}

    Config whole() {
        try {
            Config config = node(1);
            if (skip_blanks() < text_.size()) refuse_next("the end of the text");
            return config;
        } catch (const Error& error) {
            detail::refuse("the config '", excerpt(), "', at character ", blamed_ + 1, ": ",
                           error.what());
        }
    }

private:
    Config node(int depth) {
        Config config;
        const detail::KindInfo& kind = detail::kind_named(word("a kind"));
        if (depth > max_depth) detail::refuse("the tree has more than ", max_depth, " levels");
        config.kind_ = kind.name;
        if (!take('(')) return config;
        std::set<std::string> given;
        while (!take(')')) {
            const detail::KeyInfo& key = key_of(kind);
            if (!given.insert(key.name).second) detail::refuse(key.name, " is given twice");
            const std::size_t start = skip_blanks();
            if (key.type == detail::KeyInfo::Type::child) {
                const Config child = node(depth + 1);
                blamed_ = start;
                config = config.with_child(key.name, child);
            } else {
                config = config.with_value(key.name, value(key));
            }
            if (!take(',') && !is_next(')')) refuse_next("',' or ')'");
        }
        return config;
    }

    /// Reads a key with its "=", or stays in front of a child that has none.
    const detail::KeyInfo& key_of(const detail::KindInfo& kind) {
        const std::size_t start = skip_blanks();
        const std::string_view name = word("a key or ')'");
        if (take('=')) return detail::key_named(kind, name);
        const auto child =
            std::ranges::find(kind.keys, detail::KeyInfo::Type::child, &detail::KeyInfo::type);
        // `repartition` is both a key and a kind.
        const bool is_kind =
            std::ranges::count(detail::all_kinds(), name, &detail::KindInfo::name) > 0;
        if (child == kind.keys.end() || (kind.find(name) != nullptr && !is_kind)) {
            detail::key_named(kind, name);
            refuse_next("'='");
        }
        next_ = start;
        return *child;
    }

    Value value(const detail::KeyInfo& key) {
        std::string_view token = word(detail::expected_of(key));
        if (key.type == detail::KeyInfo::Type::word) return std::string(token);
        if (token == "true" || token == "false") return token == "true";
        if (token.starts_with('+') && !token.starts_with("+-")) token.remove_prefix(1);
        const auto reads_as = [&](auto& number) {
            const auto [end, fault] = std::from_chars(token.begin(), token.end(), number);
            return fault == std::errc() && end == token.end();
        };
        if (Index whole = 0; reads_as(whole)) return whole;
        if (double real = 0; reads_as(real)) return real;
        return std::string(token);
    }

    std::string_view word(const std::string& expected) {
        blamed_ = skip_blanks();
        while (next_ < text_.size() && detail::is_word_character(text_[next_])) ++next_;
        if (next_ == blamed_) refuse_next(expected);
        return text_.substr(blamed_, next_ - blamed_);
    }
    std::size_t skip_blanks() {
        return next_ = std::min(text_.find_first_not_of(" \t\r\n", next_), text_.size());
    }
    bool is_next(char sign) { return skip_blanks() < text_.size() && text_[next_] == sign; }
    bool take(char sign) {
        const bool found = is_next(sign);
        if (found) ++next_;
        return found;
    }

    [[noreturn]] void refuse_next(const std::string& expected) {
        blamed_ = skip_blanks();
        if (next_ == text_.size()) detail::refuse("the text ends; expected ", expected);
        if (shown(text_[next_]) != text_[next_]) {
            detail::refuse("found the byte ", int{static_cast<unsigned char>(text_[next_])},
                           ", which is not printable ASCII; expected ", expected);
        }
        detail::refuse("found '", text_[next_], "'; expected ", expected);
    }
    /// A message must stay valid text on one line, whatever bytes came in.
    static char shown(char character) {
        if (character == '\n' || character == '\t' || character == '\r') return ' ';
        return character >= ' ' && character <= '~' ? character : '?';
    }
    std::string excerpt() const {
        constexpr std::size_t reach = 60;
        const std::size_t first = blamed_ > reach ? blamed_ - reach : 0;
        std::string part(text_.substr(first, 2 * reach));
        std::ranges::transform(part, part.begin(), shown);
        return (first > 0 ? "..." : "") + part + (first + 2 * reach < text_.size() ? "..." : "");
    }

    std::string_view text_;
    /// The next character to read, and the one that an error would be about.
    std::size_t next_ = 0, blamed_ = 0;
};

Config Config::parse(std::string_view text) {
    if (text.size() > max_length)
        detail::refuse("the config has ", text.size(), " characters; expected at most ",
                       max_length);
    return Parser(text).whole();
}

}  // namespace krylith
