#include "bindings/common/keys.hpp"

#include <cmath>

namespace krylith::bindings {

void require_key(const std::string& name, double value) {
    using enum detail::KeyInfo::Type;
    std::vector<std::string> known;
    for (const detail::KeyInfo& key : detail::kind_named("auto").keys) {
        if (key.type == child || known.emplace_back(key.name) != name) continue;
        if (key.type != real && !(value >= 0 && value == std::floor(value)))
            std::ignore = Config().with_value(name, value);
        return;
    }
    detail::refuse_name("the option", name, known);
}

Config with_keys(Config config, const Keys& keys) {
    for (const auto& [name, value] : keys)
        config = detail::with_key_throughout(config, name, value);
    return config;
}

Config preconditioner_with_keys(const Config& config, Keys keys) {
    const auto single = keys.extract("single_precision");
    // Options are often shared with the solver, whose keys mean nothing to a chosen preconditioner.
    if (config.kind() == "auto")
        std::erase_if(keys, [](const auto& key) { return detail::is_method_key(key.first); });
    const Config pc = with_keys(config, keys);
    const bool narrows = single && Config().with_value(single.key(), single.mapped()) ==
                                       Config("auto(single_precision=true)");
    return narrows ? Config("single").with_child("inner", pc) : pc;
}

EigenOptions eigen_options_of(const std::string& which, double shift, const Config& config,
                              Keys keys, bool is_given) {
    if (is_given && config != Config())
        detail::refuse("the config is ", to_string(config), ", and a preconditioner was given too");
    Keys of_rule;
    for (const char* name : {"rtol", "atol", "max_iterations"}) of_rule.insert(keys.extract(name));
    const Tolerances rule = tolerances_of(of_rule);
    return {detail::spectrum_named(which),
            shift,
            rule.rtol,
            rule.atol.value_or(0),
            rule.max_iterations,
            is_given ? "given" : preconditioner_with_keys(config, keys)};
}

Tolerances tolerances_of(const Keys& keys) {
    Tolerances tolerances;
    for (const auto& [name, given] : keys) {
        if (name != "rtol" && name != "atol" && name != "etol" && name != "max_iterations")
            detail::refuse_name("the name", name, {"rtol", "atol", "etol", "max_iterations"});
        const Config::Value value = Config().with_value(name, given).value(name).value();
        if (name == "max_iterations") {
            tolerances.max_iterations = std::get<Index>(value);
        } else {
            (name == "rtol"   ? tolerances.rtol
             : name == "atol" ? tolerances.atol
                              : tolerances.etol) = std::get<double>(value);
        }
    }
    return tolerances;
}

}  // namespace krylith::bindings
