#include <krylith/config.hpp>

#include <algorithm>
#include <cfloat>
#include <charconv>
#include <cmath>

#include "solvers/config/kinds.hpp"

namespace krylith {
namespace detail {
namespace {

/// The value in the alternative that the key holds, if it can be put so without loss.
std::optional<Config::Value> converted(const KeyInfo& key, const Config::Value& value) {
    using enum KeyInfo::Type;
    if (const auto* name = std::get_if<std::string>(&value)) {
        const bool fits = key.words.empty() ? !name->empty() && name->size() <= 64 &&
                                                  std::ranges::all_of(*name, is_word_character)
                                            : std::ranges::count(key.words, *name) > 0;
        return key.type == word && fits ? std::optional(value) : std::nullopt;
    }
    if (std::holds_alternative<bool>(value))
        return key.type == flag ? std::optional(value) : std::nullopt;
    const auto* exact = std::get_if<Index>(&value);
    const double number = exact != nullptr ? static_cast<double>(*exact) : std::get<double>(value);
    const KeyRange& range = key.range;
    if (!std::isfinite(number) || number < range.least || number > range.most ||
        (range.excludes_least && number == range.least) || key.type == word)
        return std::nullopt;
    // Adding 0 turns -0 into 0.
    if (key.type == real) return number + 0.0;
    if (exact == nullptr && (number != std::floor(number) || std::fabs(number) >= 0x1p63))
        return std::nullopt;
    if (key.type == flag) return number != 0;
    return exact != nullptr ? *exact : static_cast<Index>(number);
}

void require_fit(const KindInfo& parent, const Config& child) {
    if (child.kind() == "auto") {
        for (const KeyInfo& key : kind_named("auto").keys) {
            const bool is_given = key.type == KeyInfo::Type::child
                                      ? child.child(key.name).kind() != "auto"
                                      : is_method_key(key.name) && child.value(key.name);
            if (is_given) {
                refuse("inside ", parent.name, ", auto chooses a preconditioner, so it has no ",
                       key.name, "; name a method there");
            }
        }
    }
    for (const KeyInfo& key : kind_named(child.kind()).keys) {
        if (key.options == typeid(SequenceOptions) && child.value(key.name))
            refuse("inside ", parent.name, ", ", child.kind(), " cannot have the key ", key.name,
                   ", which is for the outermost method");
    }
    if (parent.name == "single" && child.kind() == "none")
        refuse("single needs a preconditioner or a solver, and has none");
    if (parent.is_method && !parent.is_flexible && varies(child)) {
        refuse("the inner solver in ", to_string(child),
               " changes from one use to the next, which the outer ", parent.name,
               " cannot take; use fcg or fgmres outside, or solve accurately inside and say "
               "assume_linear=true there");
    }
}

}  // namespace

std::string to_text(const Config::Value& value) {
    if (const auto* word = std::get_if<std::string>(&value)) return *word;
    if (const auto* flag = std::get_if<bool>(&value)) return *flag ? "true" : "false";
    if (const auto* whole = std::get_if<Index>(&value)) return std::to_string(*whole);
    char digits[32];
    std::string number(digits,
                       std::to_chars(digits, std::end(digits), std::get<double>(value)).ptr);
    // 1e-08 reads better as 1e-8.
    if (const std::size_t e = number.find('e'); e != std::string::npos && number[e + 2] == '0')
        number.erase(e + 2, 1);
    return number;
}

std::string expected_of(const KeyInfo& key) {
    using enum KeyInfo::Type;
    if (key.type == flag) return "true or false";
    if (key.type == child) return "a kind";
    if (key.type == word) {
        std::string list;
        for (const std::string& choice : key.words) list += (list.empty() ? "" : ", ") + choice;
        return list.empty() ? "a name" : "one of " + list;
    }
    const auto& [least, most, excludes_least, by_default] = key.range;
    const std::string noun = key.type == whole ? "a whole number" : "a finite number";
    const bool is_open = most >= (key.type == whole ? INT32_MAX : DBL_MAX);
    if (excludes_least)
        return text(noun, " above ", to_text(least), is_open ? "" : ", up to " + to_text(most));
    if (is_open) return text(noun, ", ", to_text(least), " or more");
    return text(noun, " from ", to_text(least), " to ", to_text(most));
}

std::vector<std::pair<std::string, Config>> children_of(const Config& config) {
    std::vector<std::pair<std::string, Config>> children;
    for (const KeyInfo& key : kind_named(config.kind()).keys) {
        if (key.type != KeyInfo::Type::child) continue;
        Config child = config.child(key.name);
        // The default of `auto`'s own child is `auto` again, and the others choose their parts
        // themselves.
        if ((config.kind() != "auto" && config.kind() != "amg" && config.kind() != "split") ||
            child != Config())
            children.emplace_back(key.name, std::move(child));
    }
    return children;
}

bool any_node(const Config& config, const std::function<bool(const Config&)>& test) {
    return test(config) || std::ranges::any_of(children_of(config), [&](const auto& child) {
               return any_node(child.second, test);
           });
}

bool varies(const Config& config) {
    if (kind_named(config.kind()).is_method)
        return config.value("assume_linear") != std::optional<Config::Value>(true);
    return std::ranges::any_of(children_of(config),
                               [](const auto& child) { return varies(child.second); });
}

Config with_values_of(Config target, const Config& source) {
    for (const KeyInfo& key : kind_named(target.kind()).keys) {
        const auto value = source.value(key.name);
        // A key of one name may have a shorter range in another kind.
        const Index* whole = value ? std::get_if<Index>(&*value) : nullptr;
        if (value && !(whole != nullptr && static_cast<double>(*whole) > key.range.most))
            target = target.with_value(key.name, *value);
    }
    return target;
}

Config config_of_method(const char* name, const SolveOptions& options, bool is_preconditioned) {
    Config config(name);
    for (const KeyInfo& key : kind_named(name).keys) {
        if (key.options != typeid(SolveOptions)) continue;
        if (const auto value = key.read(&options); value && value != key.initial)
            config = config.with_value(key.name, *value);
    }
    return is_preconditioned ? config.with_child("pc", "given") : config;
}

bool is_solver(const Config& config) {
    return config.kind() == "auto" || kind_named(config.kind()).is_method;
}

Config as_solver(const Config& config) {
    return is_solver(config) ? config : Config().with_child("pc", config);
}

Config with_key_throughout(const Config& config, std::string_view key, const Config::Value& value,
                           bool replaces) {
    Config changed = config;
    if (kind_named(config.kind()).find(key) != nullptr && (replaces || !config.value(key)))
        changed = changed.with_value(key, value);
    if (is_method_key(key)) return changed;
    for (const auto& [name, child] : children_of(config))
        changed = changed.with_child(name, with_key_throughout(child, key, value, replaces));
    return changed;
}

std::optional<Config::Value> find_key_throughout(const Config& config, std::string_view key) {
    std::optional<Config::Value> found = config.value(key);
    if (!is_method_key(key))
        any_node(config, [&](const Config& node) { return (found = node.value(key)).has_value(); });
    return found;
}

}  // namespace detail

using detail::KeyInfo;

Config::Config() = default;
Config::Config(const char* text) : Config(parse(text != nullptr ? text : "")) {}
Config::Config(const std::string& text) : Config(parse(text)) {}

std::optional<Config::Value> Config::value(std::string_view key) const {
    const auto found = values_.find(key);
    return found == values_.end() ? std::nullopt : std::optional(found->second);
}

Config Config::child(std::string_view key) const {
    for (const Child& own : children_) {
        if (own.key == key) return own.config;
    }
    const KeyInfo& info = detail::key_named(detail::kind_named(kind_), key);
    if (info.type != KeyInfo::Type::child) detail::refuse(key, " is a value, and not a child");
    return parse(info.range.by_default);
}

Config Config::with_value(std::string_view key, const Value& value) const {
    const KeyInfo& info = detail::key_named(detail::kind_named(kind_), key);
    const auto checked =
        info.type == KeyInfo::Type::child ? std::nullopt : detail::converted(info, value);
    if (const auto* word = std::get_if<std::string>(&value); !checked && word != nullptr) {
        if (!info.words.empty()) detail::refuse_name(info.name, *word, info.words);
        detail::refuse(key, " is '", *word, "'; expected ", detail::expected_of(info));
    }
    if (!checked) {
        const bool is_capped = info.type == KeyInfo::Type::whole && info.range.most == INT32_MAX;
        detail::refuse(key, " is ", detail::to_text(value), "; expected ",
                       detail::expected_of(info), is_capped ? ", below 2^31" : "");
    }
    Config changed = *this;
    changed.values_.insert_or_assign(info.name, *checked);
    return changed;
}

Config Config::with_child(std::string_view key, const Config& child) const {
    const detail::KindInfo& own = detail::kind_named(kind_);
    const KeyInfo& info = detail::key_named(own, key);
    if (info.type != KeyInfo::Type::child)
        detail::refuse(key, " is ", to_string(child), "; expected ", detail::expected_of(info));
    if (child.depth() >= max_depth) detail::refuse("the tree has more than ", max_depth, " levels");
    detail::require_fit(own, child);
    Config changed = *this;
    std::erase_if(changed.children_, [&](const Child& other) { return other.key == key; });
    if (child != parse(info.range.by_default)) changed.children_.push_back({info.name, child});
    std::ranges::sort(changed.children_, {}, &Child::key);
    return changed;
}

bool Config::operator==(const Config& other) const {
    return kind_ == other.kind_ && values_ == other.values_ &&
           std::ranges::equal(children_, other.children_, [](const Child& a, const Child& b) {
               return a.key == b.key && a.config == b.config;
           });
}

int Config::depth() const {
    int below = 0;
    for (const Child& own : children_) below = std::max(below, own.config.depth());
    return below + 1;
}

std::string to_string(const Config& config) {
    const detail::KindInfo& kind = detail::kind_named(config.kind());
    std::string entries;
    const auto add = [&](const std::string& entry) {
        entries += (entries.empty() ? "" : ", ") + entry;
    };
    for (const KeyInfo& key : kind.keys) {
        if (key.type != KeyInfo::Type::child) continue;
        const Config child = config.child(key.name);
        // A kind that only wraps another reads best without a key: `single(amg)`.
        if (child != Config(key.range.by_default))
            add((kind.keys.size() == 1 ? "" : key.name + "=") + to_string(child));
    }
    for (const KeyInfo& key : kind.keys) {
        if (const auto value = config.value(key.name))
            add(key.name + "=" + detail::to_text(*value));
    }
    return entries.empty() ? kind.name : kind.name + "(" + entries + ")";
}

}  // namespace krylith
