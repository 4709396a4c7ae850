#include <nanobind/stl/pair.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/vector.h>

#include <krylith/findings.hpp>
#include <krylith/pictures.hpp>

#include "bindings/python/core/operators.hpp"

namespace krylith::python {
namespace {

nb::tuple findings(const AnyOperator& A) {
    const detail::Findings found =
        A.use([](const auto& held) { return detail::findings_of(held.matrix()); });
    nb::list configs;
    for (const Config& config : found.choice.configs) configs.append(to_string(config));
    return nb::make_tuple(found.is_hermitian, found.positive, found.negative, found.zero,
                          found.empty_rows, found.non_finite_rows, found.row_scale_spread,
                          found.unknowns_per_node, found.choice.reason, nb::tuple(configs));
}

std::string pattern_picture(const AnyOperator& A, const std::string& title) {
    return A.use([&](const auto& held) {
        const auto csr = held.matrix().to_host();
        return detail::pattern_picture(title, csr.cols, csr.row_offsets, csr.col_indices);
    });
}

std::string page_html(
    const std::vector<std::pair<std::string, std::string>>& facts,
    const std::vector<std::tuple<std::string, std::string, std::vector<std::vector<double>>>>&
        attempts,
    const std::vector<std::pair<std::string, double>>& seconds, const std::string& tree) {
    detail::Page page{.facts = facts, .seconds = seconds, .tree = tree};
    for (const auto& [title, outcome, histories] : attempts)
        page.attempts.push_back({title, outcome, histories});
    return detail::page_html(page);
}

}  // namespace

void define_pictures(nb::module_& module) {
    module.def("findings", findings);
    module.def("pattern_picture", pattern_picture);
    module.def("page_html", page_html);
}

}  // namespace krylith::python
