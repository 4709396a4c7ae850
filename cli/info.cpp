#include <algorithm>
#include <iomanip>
#include <iostream>

#include <krylith/findings.hpp>

#include "bench/output.hpp"
#include "cli/input.hpp"
#include "cli/own_files.hpp"
#include "cli/plots.hpp"
#include "cli/world.hpp"

namespace krylith::cli {
namespace {

void add_findings(Record& record, const detail::Findings& findings, bool is_complex,
                  bool for_json) {
    const char* symmetry = is_complex ? "hermitian" : "symmetric";
    if (for_json) {
        record.insert(record.end(), {{symmetry, findings.is_hermitian},
                                     {"positive_diagonal", findings.positive},
                                     {"negative_diagonal", findings.negative},
                                     {"zero_diagonal", findings.zero},
                                     {"empty_rows", findings.empty_rows},
                                     {"non_finite_rows", findings.non_finite_rows},
                                     {"row_scale_spread", findings.row_scale_spread},
                                     {"unknowns_per_node", Index{findings.unknowns_per_node}}});
        return;
    }
    using detail::text;
    record.insert(record.end(),
                  {{symmetry, text(findings.is_hermitian ? "yes" : "no")},
                   {"diagonal", text(findings.positive, " positive, ", findings.negative,
                                     " negative, ", findings.zero, " zero")},
                   {"row scales", findings.row_scale_spread <= 2
                                      ? "alike"
                                      : text("differ by a factor of about ", std::setprecision(2),
                                             findings.row_scale_spread)}});
    if (findings.empty_rows > 0) record.emplace_back("empty rows", findings.empty_rows);
    if (findings.non_finite_rows > 0)
        record.emplace_back("Inf or NaN", text("in ", findings.non_finite_rows, " rows"));
}

}  // namespace

int run_info(const Settings& settings) {
    require_one_rank("info");
    const Device device = open_device(settings.device);
    Input input(settings.matrix);
    return with_scalar(choose_scalar(settings, input.is_complex()), [&]<Scalar T>() {
        const Matrix<T> A = input.load<T>(device, settings.format)();
        if (input.has_more() && is_same_file(input.name(), settings.out))
            detail::refuse(
                "--out ", settings.out,
                " would replace a file that holds more than its matrix; expected another file");
        if (!settings.plot.empty()) save_picture(settings.plot, pattern_of(input.name(), A));
        if (!settings.out.empty()) write_matrix(settings.out, A);
        if (!settings.out.empty() && input.has_more())
            std::cerr << "krylith: " << settings.out << " has only the matrix of " << input.name()
                      << '\n';
        const auto bytes = static_cast<Index>(A.stored_bytes());
        Record record{{"matrix", input.name()},     {"device", device.name()},
                      {"scalar", scalar_name<T>()}, {"rows", A.rows()},
                      {"cols", A.cols()},           {"entries", A.entries()}};
        if (!input.generator()) record.emplace_back("file", input.describe_file());
        const detail::Findings findings = detail::findings_of(A);
        if (A.rows() == A.cols()) add_findings(record, findings, is_complex<T>, settings.json);
        record.insert(record.end(),
                      {{"block_size", Index{A.block_size()}}, {"reason", findings.choice.reason}});
        std::vector<std::string> tries;
        for (const Config& config : findings.choice.configs) tries.push_back(to_string(config));
        if (!settings.json) {
            for (std::size_t k = 0; k < tries.size(); ++k)
                record.emplace_back(k == 0 ? "solve tries" : "then", tries[k]);
            print_text(record);
            std::cout << "format           " << A.describe();
            return done;
        }
        record.insert(record.end(), {{"format", to_string(A.format())},
                                     {"bytes", bytes},
                                     {"bytes_per_entry",
                                      static_cast<double>(bytes) /
                                          static_cast<double>(std::max<Index>(A.entries(), 1))},
                                     {"description", A.describe()}});
        print_json(record, {}, {{"solve_tries", tries}});
        return done;
    });
}

}  // namespace krylith::cli
