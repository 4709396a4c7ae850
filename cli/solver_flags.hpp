#pragma once

#include <krylith/krylith.hpp>

namespace krylith::cli {

/// The flags that describe a solver. An empty text is a flag that was not given.
struct SolverFlags {
    /// A flag that stands for a key of the config.
    struct Key {
        std::string flag, name;
        Config::Value value;
    };

    std::string config{}, solver{}, precond{}, inner{};
    std::optional<double> inner_rtol{};
    std::optional<Index> inner_iterations{};
    bool mixed = false;
    std::vector<Key> keys{};

    /// Whether `--solver` names a factorization.
    bool is_direct() const;
    /// What they leave open is `auto`.
    Config to_config() const;
    /// The first value of this key, in a flag or in the config, or else `usual`.
    Index whole_key(const std::string& name, Index usual) const;
};

/// The choices of `--solver`, `--inner` and `--precond`.
std::vector<std::string> solver_names(bool with_direct);
std::vector<std::string> preconditioner_names();

}  // namespace krylith::cli
