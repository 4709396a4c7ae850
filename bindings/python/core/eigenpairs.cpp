#include <nanobind/stl/map.h>
#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <nanobind/stl/tuple.h>
#include <nanobind/stl/variant.h>
#include <nanobind/stl/vector.h>

#include <krylith/pictures.hpp>

#include "bindings/python/core/operators.hpp"

namespace krylith::python {
namespace {

/// The fields of the whole, those of each pair, and the page.
nb::tuple eigen_report_to_python(const EigenReport& report) {
    nb::dict whole;
    whole["status"] = to_string(report.status);
    whole["iterations"] = report.iterations;
    whole["residual"] = report.residual;
    whole["residual_floor"] = report.residual_floor;
    whole["config"] = report.config;
    whole["reason"] = report.reason;
    whole["warnings"] = nb::tuple(nb::cast(report.warnings));
    whole["outcome"] = to_string(report);
    nb::list pairs;
    for (std::size_t j = 0; j < report.pairs.size(); ++j) {
        const PairReport& own = report.pairs[j];
        nb::list values, residuals;
        for (const auto& step : report.value_history) values.append(step.at(j));
        for (const auto& step : report.pair_history) residuals.append(step.at(j).absolute_residual);
        nb::dict fields;
        fields["value"] = report.values[j];
        fields["status"] = to_string(own.status);
        fields["residual"] = own.residual;
        fields["absolute_residual"] = own.absolute_residual;
        fields["residual_floor"] = own.residual_floor;
        fields["value_history"] = nb::tuple(values);
        fields["residual_history"] = nb::tuple(residuals);
        pairs.append(fields);
    }
    return nb::make_tuple(whole, pairs, detail::page_html(detail::page_of(report)));
}

/// Which, the shift, the config, and the extra vectors.
using PairRequest = std::tuple<std::string, double, std::string, std::optional<Index>>;

nb::tuple find_eigenpairs(const AnyOperator& A, const AnyOperator* M, const AnyOperator* given_pc,
                          const PairRequest& request, const Keys& keys, GatedInputs& given,
                          const Output& x, const std::optional<Input>& guess) {
    const auto& [which, shift, config, extra_vectors] = request;
    EigenOptions options = eigen_options_of(which, shift, config, keys, given_pc != nullptr);
    options.extra_vectors = extra_vectors;
    Gates gates = given.gates;
    for (const AnyOperator* own : {&A, M, given_pc}) {
        if (own != nullptr) gates.insert(own->gates.begin(), own->gates.end());
    }
    const SharedDevice& device = *A.device;
    const auto work = [&]<Scalar T>(const Held<T>& held) {
        // Their device memory is freed during the turn.
        Inputs inputs = std::move(given.inputs);
        if (given_pc != nullptr) inputs.set("preconditioner", given_pc->as<T>().op());
        Operand<T> vectors(device, {device, x}, false);
        fill(vectors.view(), 0);
        if (guess) {
            const View<const T> first = Layout(device, *guess).view<const T>(device);
            transfer(first, vectors.view().columns(0, first.cols()));
        }
        EigenReport report = detail::find_eigenpairs<T>(
            held.op(), M != nullptr ? std::optional(M->as<T>().op()) : std::nullopt, vectors.view(),
            options, inputs);
        vectors.write_back();
        return report;
    };
    return eigen_report_to_python([&] {
        const Turn turn(A.device->lock, gates);
        const detail::Interruption signals(run_signal_handlers);
        return std::visit(work, A.held);
    }());
}

}  // namespace

void define_eigenpairs(nb::module_& module) {
    module.def("eigenpairs", find_eigenpairs, nb::arg(), nb::arg().none(), nb::arg().none(),
               nb::arg(), nb::arg(), nb::arg(), nb::arg(), nb::arg().none());
}

}  // namespace krylith::python
