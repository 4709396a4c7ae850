#include "bindings/common/options.hpp"

#include <cmath>
#include <limits>
#include <variant>

namespace krylith::bindings {
namespace {

template <class Number>
void assign(const std::string& name, double value, Number& target) {
    if constexpr (std::is_integral_v<Number>) {
        const auto most = std::min(0x1p62, static_cast<double>(std::numeric_limits<Number>::max()));
        if (!(value >= 0 && value <= most) || value != std::floor(value))
            detail::refuse(name, " is ", value, "; expected a whole number from 0 to ",
                           static_cast<Index>(most));
    }
    target = static_cast<Number>(value);
}

template <class Number>
void assign(const std::string& name, double value, std::optional<Number>& target) {
    Number checked{};
    assign(name, value, checked);
    target = checked;
}

}  // namespace

void Options::set(const std::string& name, double value) {
    using Target = std::variant<bool*, int*, double*, std::optional<int>*, std::optional<Index>*,
                                std::optional<double>*>;
    const std::pair<const char*, Target> targets[] = {
        {"rtol", &solve.rtol},
        {"atol", &solve.atol},
        {"max_iterations", &solve.max_iterations},
        {"restart", &solve.restart},
        {"history", &solve.history},
        {"shadow_vectors", &solve.shadow_vectors},
        {"block_size", &preconditioner.block_size},
        {"degree", &preconditioner.chebyshev.degree},
        {"ratio", &preconditioner.chebyshev.ratio},
        {"sweeps", &preconditioner.factors.sweeps},
        {"shift", &preconditioner.factors.shift},
        {"max_row_entries", &preconditioner.fsai.max_row_entries},
        {"unknowns_per_node", &preconditioner.amg.unknowns_per_node},
        {"strength", &preconditioner.amg.strength},
        {"smoothing_steps", &preconditioner.amg.smoothing_steps},
        {"coarsest_rows", &preconditioner.amg.coarsest_rows},
        {"single_precision", &single_precision}};
    std::vector<std::string> known;
    for (const auto& [key, target] : targets) {
        if (name == known.emplace_back(key))
            return std::visit([&](auto* member) { assign(name, value, *member); }, target);
    }
    recipes::refuse_name("the option", name, known);
}

}  // namespace krylith::bindings
