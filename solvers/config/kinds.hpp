#pragma once

#include <krylith/kind.hpp>

// The kinds that a `Config` may name: the library's own, and those that were added since.
namespace krylith::detail {

/// The keys of a method that are not in `SolveOptions`.
struct NestingOptions {
    bool assume_linear = false, repartition = false;
};

/// The keys of the outermost method that concern its later solves.
struct SequenceOptions {
    enum class Refresh { automatic, never, always, rebuild };
    static constexpr int most_guesses = 8;

    Refresh refresh = Refresh::automatic;
    int guess_from = 0;
};

struct GivenOptions {
    std::string input = "preconditioner";
};

/// The library's own, which table.cpp declares.
template <Scalar T>
std::vector<Kind<T>> own_kinds();

/// `pc`, and the keys that every Krylov method has.
template <Scalar T>
void declare_method_keys(Kind<T>& kind);

/// Refuses an unknown key. `auto` has the keys of all the library's own kinds.
const KeyInfo& key_named(const KindInfo& kind, std::string_view key);

/// Each child with its key, also those that were left to their default.
std::vector<std::pair<std::string, Config>> children_of(const Config& config);

/// Whether a Krylov method in it makes its product change from one use to the next.
bool varies(const Config& config);

/// Copies to `target` each value of `source` whose key it has.
Config with_values_of(Config target, const Config& source);

/// The text of a solver that was made from its class, with `given` for any preconditioner.
Config config_of_method(const char* name, const SolveOptions& options, bool is_preconditioned);

/// As a `Config` prints it.
std::string to_text(const Config::Value& value);
/// The values that a key takes, in words.
std::string expected_of(const KeyInfo& key);

/// Letters, digits, and the signs that names and numbers hold.
bool is_word_character(char character);

}  // namespace krylith::detail
