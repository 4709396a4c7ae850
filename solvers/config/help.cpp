#include <krylith/config.hpp>

#include "solvers/config/kinds.hpp"

namespace krylith {
namespace detail {
namespace {

std::string needs_in_words(const Needs& needs) {
    std::string words = needs.definite    ? "Hermitian and definite"
                        : needs.hermitian ? "Hermitian"
                                          : "";
    if (needs.entries || needs.diagonal) words += words.empty() ? "entries" : ", with entries";
    return words;
}

std::string key_row(const std::string& owner, const KeyInfo& key) {
    const std::string initial = key.initial ? to_text(*key.initial) : key.range.by_default;
    return text("| ", owner, " | `", key.name, "` | ", initial, " | ", expected_of(key), " | ",
                key.help, " |\n");
}

}  // namespace
}  // namespace detail

std::string describe_kinds() {
    using namespace detail;
    const KindInfo& plainest_method = kind_named("cg");
    std::string methods, others, keys, inputs;
    for (const KeyInfo& key : plainest_method.keys) keys += key_row("any method", key);
    for (const KindInfo* kind : all_kinds()) {
        const std::string name = "`" + kind->name + "`";
        (is_solver(kind->name) ? methods : others) +=
            text("| ", name, " | ", kind->help, " | ", needs_in_words(kind->needs), " |\n");
        for (const KeyInfo& key : kind->keys) {
            const bool is_listed =
                kind->name == "auto" ? key.type != KeyInfo::Type::child
                                     : kind->is_method && plainest_method.find(key.name) != nullptr;
            if (!is_listed) keys += key_row(name, key);
        }
        for (const auto& [input, help] : kind->inputs)
            inputs += text("| ", name, " | `", input, "` | ", help, " |\n");
    }
    const char* heading = "| kind | what it is | what it needs of A |\n|---|---|---|\n";
    return text("## Methods\n\n", heading, methods, "\n## Preconditioners\n\n", heading, others,
                "\n## Keys\n\n| kind | key | default | values | meaning |\n|---|---|---|---|---|\n",
                keys, "\n## Inputs\n\n| kind | input | what it is |\n|---|---|---|\n", inputs);
}

}  // namespace krylith
