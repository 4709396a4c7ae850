#include <krylith/findings.hpp>

#include "tests/support/coupled.hpp"

namespace krylith::test {
namespace {

/// Also checks x against the one that b was made from.
template <Scalar T = double>
Index iterations_to_solve(const Device& device, const Sparse& host, const Config& config,
                          const Inputs& inputs = {}) {
    const Dense wanted = Random(1, is_complex<T>).block(host.rows(), 1), b = times(host, wanted);
    const Solved solved = solve(build(put<T>(device, host), config, inputs), b);
    CAPTURE(to_string(config), to_string(solved.report));
    CHECK(solved.report.residual_is_met);
    CHECK(distance(solved.x, wanted) < (epsilon<T> < 1e-10 ? 1e-5 : 2e-2));
    return solved.report.iterations;
}

std::string preconditioner_for(const Device& device, const Sparse& host) {
    return to_string(choose(put<double>(device, host), "gmres(pc=auto)").configs[0].child("pc"));
}

TEMPLATE_TEST_CASE("block ILU equals A on its blocks, and DILU on the diagonal ones",
                   "[coupled][kernels]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Index size = GENERATE(1, 3, 7), nodes = 14, n = size * nodes;
    Random random(3, is_complex<T>);
    const Sparse graph = random.matrix(nodes, nodes, 0.2) + identity(nodes);
    // Each node's equations are in reverse, so that its block needs pivoting.
    Rows reversed(size, std::vector<Complex>(size));
    for (Index k = 0; k < size; ++k) reversed[k][size - 1 - k] = 8.0 * static_cast<double>(size);
    const Sparse host =
        random.with_new_values(by_nodes(graph, Rows(size, std::vector<Complex>(size, 1)))) +
        by_nodes(identity(nodes), reversed);
    const Matrix<T> A = put<T>(device, host);
    const Dense unit = Dense::Identity(n, n), whole = host;
    for (const char* kind : {"block-ilu", "block-dilu"}) {
        for (const bool colours : {false, true}) {
            CAPTURE(kind, size, colours);
            A.set_values(values_of<T>(Sparse(host + host.cwiseProduct(host))));
            const Operator<T> M = build_preconditioner(
                A, Config(kind).with_value("block_size", size).with_value("colours", colours));
            A.set_values(values_of<T>(host));
            M.refresh();
            const Dense inverse = product(M, unit), gap = solution(sparse(inverse), unit) - whole;
            double on_blocks = 0;
            for (Index i = 0; i < nodes * nodes; ++i) {
                if (i / nodes == i % nodes ||
                    (kind == std::string("block-ilu") && graph.coeff(i / nodes, i % nodes) != 0.0))
                    on_blocks =
                        std::max(on_blocks,
                                 gap.block(i / nodes * size, i % nodes * size, size, size).norm());
            }
            CHECK(on_blocks < 1e4 * epsilon<T>);
            CHECK(gap.norm() > 0.01);
            CHECK(distance(product(M, unit, Op::adjoint), inverse.adjoint()) < 10 * epsilon<T>);
        }
    }
}

TEST_CASE("block ILU shifts a zero pivot, and the report says so", "[coupled]") {
    ON_EVERY_DEVICE;
    const Sparse host = tridiagonal(10, 1, 0, 1);
    const Solved solved =
        solve(build(put<double>(device, host), "gmres(pc=block-ilu)"), Dense::Ones(10, 1));
    CHECK(distance(solved.x, solution(host, Dense::Ones(10, 1))) < 1e-7);
    REQUIRE(solved.report.warnings.size() == 1);
    CHECK(solved.report.warnings[0].starts_with("block-ilu shifted"));
    CHECK_REFUSED("a multiple of the 3",
                  build(put<double>(device, host), "block-ilu(block_size=3)"));
}

TEST_CASE("nodes and their elliptic fields are seen in any layout and any units",
          "[coupled][kernels]") {
    ON_EVERY_DEVICE;
    struct Case {
        Sparse A;
        Index fields;
        std::string pc, words;
    };
    for (const Case& own :
         {Case{two_phase_flow(60), 2, "cpr(unknowns_per_node=2)", "field 1 is elliptic"},
          Case{sound_in_a_stream(20), 3, "block-ilu(block_size=3)", "none are elliptic"},
          Case{driven_diffusion(60), 3, "amg(unknowns_per_node=3)", "3 are elliptic"}}) {
        for (const Sparse& host : {own.A, in_other_units(own.A, own.fields)}) {
            CAPTURE(own.pc);
            CHECK(preconditioner_for(device, host) == own.pc);
            CHECK(detail::findings_of(put<double>(device, host)).choice.reason.find(own.words) !=
                  std::string::npos);
            CHECK(
                preconditioner_for(device, stored_by_field(host, own.fields)) ==
                detail::text("interleave(inner=", own.pc, ", unknowns_per_node=", own.fields, ")"));
        }
    }
    for (const Sparse& scalar : {laplacian(24, 1.5), Sparse(laplacian(24) - 0.5 * identity(576)),
                                 Sparse(laplacian(24) * laplacian(24))})
        CHECK(detail::findings_of(put<double>(device, scalar)).unknowns_per_node == 1);
}

TEST_CASE("fields that meet only within a node are seen, and a grid's slabs are no fields",
          "[coupled]") {
    ON_EVERY_DEVICE;
    for (const Index m : {16, 40}) {
        CHECK(preconditioner_for(device, reacting_species(m)) == "block-ilu(block_size=4)");
        CHECK(iterations_to_solve(device, reacting_species(m), "gmres(pc=auto)") <= 40);
    }
    const Sparse wide = laplacian(40) * laplacian(40);
    for (const Index rows : {1500, 1560, 1600})
        CHECK(detail::findings_of(put<double>(device, Sparse(wide.topLeftCorner(rows, rows))))
                  .unknowns_per_node == 1);
}

TEST_CASE("slabs that touch as few blocks as fields do are no fields", "[coupled]") {
    // Unlike a narrower stencil, this one leaves its slab from most rows.
    const Sparse wide = laplacian(40) * laplacian(40) * laplacian(40);
    CHECK(detail::findings_of(put<double>(Device::host(), Sparse(wide.topLeftCorner(1560, 1560))))
              .unknowns_per_node == 1);
}

TEMPLATE_TEST_CASE("wells before or after the cells leave a reservoir its nodes",
                   "[coupled][kernels]", EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const auto [before, after] = GENERATE(std::pair(0, 3), std::pair(1, 0), std::pair(3, 1));
    const Sparse host = flow_with_wells(24, before, after);
    CHECK(preconditioner_for(device, host) ==
          detail::text("pad(inner=cpr(unknowns_per_node=2), unknowns_per_node=2",
                       before > 0 ? ", first_row=1)" : ")"));
    CHECK(iterations_to_solve<T>(device, host, "gmres(pad(cpr), restart=60)") <= 60);
    const Dense x = Random(2, is_complex<T>).block(host.rows(), 2);
    const Operator<T> M = build_preconditioner(put<T>(device, host),
                                               "pad(sparse-lu, unknowns_per_node=7, first_row=3)");
    CHECK(distance(product(M, times(host, x)), x) < 1e5 * epsilon<T>);
}

TEST_CASE("multigrid coarsens all fields that diffuse, but of a reservoir only the pressure",
          "[coupled]") {
    ON_EVERY_DEVICE;
    CHECK(preconditioner_for(device, phase_separation(60)) == "amg(unknowns_per_node=2)");
    CHECK(iterations_to_solve(device, phase_separation(96), "gmres(pc=auto)") <= 30);
    const Matrix<double> A = put<double>(device, two_phase_flow(96));
    CHECK(amg(A, {.unknowns_per_node = 2}).describe().find("9216") != std::string::npos);
    CHECK(iterations_to_solve(device, two_phase_flow(96),
                              "gmres(amg(unknowns_per_node=2), restart=60)") <= 60);
}

TEST_CASE("near-null vectors and coordinates do not slow a system whose fields differ in kind",
          "[coupled]") {
    ON_EVERY_DEVICE;
    const Sparse host = phase_separation(60);
    const Dense ones = Dense::Ones(host.rows(), 1), points = Random(9, false).block(3600, 2);
    for (const Inputs& inputs : {Inputs().set("near_null_space", put<double>(device, ones)),
                                 Inputs().set("coordinates", put<double>(device, points))})
        CHECK(iterations_to_solve(device, host, "gmres(pc=auto, restart=60)", inputs) ==
              iterations_to_solve(device, host, "gmres(pc=auto, restart=60)"));
}

TEST_CASE("inputs follow a matrix that is padded", "[coupled]") {
    ON_EVERY_DEVICE;
    const Sparse host = flow_with_wells(24, 1, 0);
    std::vector<int> labels(host.rows());
    for (std::size_t row = 0; row < labels.size(); ++row) labels[row] = row == 0 || row % 2 == 0;
    const Dense ones = Dense::Ones(host.rows(), 1);
    const Matrix<double> A = put<double>(device, host);
    CHECK(build_preconditioner(A, "pad(split(jacobi, dual=jacobi))", Inputs().set("fields", labels))
              .describe()
              .find("578 x 578") != std::string::npos);
    CHECK(build_preconditioner(A, "pad(amg)",
                               Inputs().set("near_null_space", put<double>(device, ones)))
              .describe()
              .find("cpr") == std::string::npos);
    CHECK(build_preconditioner(A, "pad(amg)").describe().find("cpr") != std::string::npos);
}

TEST_CASE("a jump in the viscosity gives a split the commutator", "[coupled][kernels]") {
    ON_EVERY_DEVICE;
    const SquareMesh mesh{24};
    const Sparse G = mesh.gradient();
    for (const double stiffness : {1.0, 1e3}) {
        const auto in_cells = diagonal_matrix(576, [&](Index i) {
            return std::abs(i / 24 - 12) < 4 && std::abs(i % 24 - 12) < 4 ? stiffness : 1.0;
        });
        const Sparse F = mesh.stokes().topLeftCorner(mesh.edges, mesh.edges);
        const Sparse host = saddle_point(F + Sparse(G * Sparse(in_cells * Sparse(G.adjoint()))),
                                         Sparse(G.adjoint()).bottomRows(575));
        CHECK((build_preconditioner(put<double>(device, host), "split")
                   .describe()
                   .find("commutator") != std::string::npos) == (stiffness > 1));
    }
}

TEST_CASE("the findings name singular blocks, exact eliminations and waves", "[coupled]") {
    ON_EVERY_DEVICE;
    const SquareMesh mesh{12};
    const std::pair<Sparse, const char*> cases[] = {
        {tied_membranes(12),
         "12 rows are constraints; 1 block is singular without the constraints"},
        {mesh.neumann(), "1 block is singular, since"},
        {saddle_point(identity(mesh.edges), Sparse(mesh.gradient().adjoint()).bottomRows(143)),
         "eliminated exactly"},
        {laplacian(40) - 0.05 * identity(1600), "as with waves"},
        {laplacian(12), "no such words"}};
    for (std::size_t k = 0; k < std::size(cases); ++k) {
        const std::string reason =
            detail::findings_of(put<double>(device, cases[k].first)).choice.reason;
        CAPTURE(reason);
        for (std::size_t other = 0; other < 4; ++other)
            CHECK((reason.find(cases[other].second) != std::string::npos) == (other == k));
    }
}

TEMPLATE_TEST_CASE("CPR, and multigrid by fields, solve in every type", "[coupled][kernels]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    CHECK(iterations_to_solve<T>(device, two_phase_flow(20), "gmres(cpr)") <= 40);
    CHECK(iterations_to_solve<T>(device, phase_separation(20), "gmres(amg(unknowns_per_node=2))") <=
          30);
    CHECK(iterations_to_solve<T>(device, stored_by_field(driven_diffusion(16), 3),
                                 "gmres(interleave(amg(unknowns_per_node=3)))") <= 40);
}

TEST_CASE("the iterations on coupled systems hardly grow with the mesh", "[coupled]") {
    ON_EVERY_DEVICE;
    const Index m = GENERATE(24, 96);
    CAPTURE(m);
    for (const bool converts : {false, true}) {
        const auto given = [&](const Sparse& A, Index fields) {
            return converts ? in_other_units(A, fields) : A;
        };
        CHECK(iterations_to_solve(device, given(two_phase_flow(m), 2), "gmres(cpr, restart=60)") <=
              60);
        CHECK(iterations_to_solve(device, given(driven_diffusion(m), 3),
                                  "gmres(amg(unknowns_per_node=3))") <= 45);
    }
    CHECK(iterations_to_solve(device, sound_in_a_stream(m), "gmres(amg(unknowns_per_node=3))") <=
          60);
    CHECK(iterations_to_solve(device, tied_membranes(m), "gmres(split, restart=60)") <= 60);
    CHECK(iterations_to_solve(device, flow_with_turned_signs(m), "gmres(split, restart=90)") <= 90);
}

TEMPLATE_TEST_CASE("multigrid on damped waves solves a wave equation of either sign",
                   "[coupled][kernels]", std::complex<float>, Complex) {
    using T = TestType;
    ON_EVERY_DEVICE;
    for (const Sparse& host :
         {wave_in_a_cube(20, 1), wave_in_a_cube(20, -1), Sparse(-wave_in_a_cube(20, 1))})
        CHECK(iterations_to_solve<T>(device, host, "bicgstab(damped)") <= 60);
    const Sparse host = wave_in_a_cube(10, 1);
    const Matrix<T> A = put<T>(device, host);
    const Operator<T> M = build_preconditioner(A, "damped(sparse-lu, shift=0.5)");
    A.set_values(values_of<T>(Sparse(2 * host)));
    M.refresh();
    const Dense x = Random(3, true).block(1000, 1),
                masses = (-times(host, Dense::Ones(1000, 1)).real()).cwiseMax(0);
    CHECK(distance(product(M, Dense(2 * times(host, x) + Complex(0, 1) * masses.cwiseProduct(x))),
                   x) < 1e3 * epsilon<T>);
}

TEST_CASE("damped waves are chosen in a body, and are refused for a real matrix", "[coupled]") {
    ON_EVERY_DEVICE;
    CHECK(choose(put<Complex>(device, wave_in_a_cube(20, 1)), "bicgstab(pc=auto)")
              .configs[0]
              .child("pc")
              .kind() == "damped");
    CHECK(choose(put<Complex>(device, Sparse(laplacian(60) + Complex(0, 1) * identity(3600))),
                 "bicgstab(pc=auto)")
              .configs[0]
              .child("pc")
              .kind() != "damped");
    CHECK_REFUSED("the matrix is real",
                  build_preconditioner(put<double>(device, laplacian(6)), "damped"));
}

TEST_CASE("each preconditioner for coupled systems has an adjoint, and follows a refresh",
          "[coupled][kernels]") {
    ON_EVERY_DEVICE;
    for (const auto& [host, config] :
         {std::pair(two_phase_flow(18), "cpr"),
          {driven_diffusion(12), "amg(unknowns_per_node=3)"},
          {stored_by_field(sound_in_a_stream(12), 3), "interleave(block-dilu)"},
          {flow_with_wells(18, 1, 2), "pad(cpr)"},
          {phase_separation(18), "amg(unknowns_per_node=2)"},
          {two_phase_flow(18), "amg(unknowns_per_node=2)"},
          {tied_membranes(14), "split"},
          {flow_with_turned_signs(12), "split"}}) {
        CAPTURE(config);
        const Matrix<double> A = put<double>(device, host);
        const Operator<double> M = build_preconditioner(A, config);
        const Dense x = Random(4, false).block(host.rows(), 2), before = product(M, x);
        CHECK(distance(x.adjoint() * before, product(M, x, Op::adjoint).adjoint() * x) <
              1e-10 * before.norm());
        A.set_values(values_of<double>(Sparse(4 * host)));
        M.refresh();
        CHECK(distance(4 * product(M, x), before) < 1e-10 * before.norm());
    }
}

TEST_CASE("a split keeps a shared unknown and a dense constraint from filling in",
          "[coupled][kernels]") {
    ON_EVERY_DEVICE;
    const Index count = 1500;
    Triplets shared, mean;
    for (Index k = 0; k < count; ++k)
        shared.insert(
            shared.end(),
            {{int(k), int(k), 1}, {int(k), int(count + k), -1}, {int(k), int(2 * count), 1}});
    for (Index k = 0; k < 1600; ++k) mean.emplace_back(0, k, 1);
    for (const Sparse& host :
         {saddle_point(identity(2 * count + 1), sparse(count, 2 * count + 1, shared)),
          saddle_point(SquareMesh{40}.neumann(), sparse(1, 1600, mean))}) {
        const Matrix<double> A = put<double>(device, host, Format::csr);
        CHECK(build_preconditioner(A, "split").stored_bytes() < 30 * A.stored_bytes());
        CHECK(iterations_to_solve(device, host, "gmres(split, restart=60)") <= 50);
    }
}

TEST_CASE("fields that oppose each other in a flow are nodes, and no constraints", "[coupled]") {
    ON_EVERY_DEVICE;
    const auto central = [](int axis) {
        return Sparse(upwind_difference(20, axis) - Sparse(upwind_difference(20, axis).adjoint()));
    };
    const Sparse host = by_nodes(central(0), {{0, 0, 1}, {0, 0, 0}, {1, 0, 0}}) +
                        by_nodes(central(1), {{0, 0, 0}, {0, 0, 1}, {0, 1, 0}}) + identity(1200);
    CHECK(detail::findings_of(put<double>(device, host)).choice.reason.find("signs are turned") !=
          std::string::npos);
    CHECK(preconditioner_for(device, host) == "block-ilu(block_size=3)");
}

TEST_CASE("an unknown without curvature is no constraint", "[coupled][kernels]") {
    ON_EVERY_DEVICE;
    const SquareMesh mesh{20};
    const Sparse F = diagonal_matrix(mesh.edges, [](Index e) { return e % 97 == 0 ? 0 : 1; }),
                 host = saddle_point(F, Sparse(mesh.gradient().adjoint()).bottomRows(399));
    CHECK(iterations_to_solve(device, host, "gmres(pc=auto, restart=90)") <= 90);
}

TEST_CASE("boundary values in the rows alone leave a solid its aggregation", "[coupled]") {
    ON_EVERY_DEVICE;
    const Sparse d = upwind_difference(40, 0), e = upwind_difference(40, 1),
                 across = Sparse(d.adjoint()) * e;
    const Sparse solid = by_nodes(laplacian(40), {{1, 0}, {0, 1}}) +
                         by_nodes(Sparse(d.adjoint()) * d, {{25, 0}, {0, 0}}) +
                         by_nodes(Sparse(e.adjoint()) * e, {{0, 0}, {0, 25}}) +
                         by_nodes(across, {{0, 25}, {0, 0}}) +
                         by_nodes(across.adjoint(), {{0, 0}, {25, 0}});
    const Sparse held = diagonal_matrix(3200, [](Index i) { return i < 80 ? 1 : 0; }),
                 host = held + Sparse((identity(3200) - held) * solid);
    CHECK(build_preconditioner(put<double>(device, host), "amg(unknowns_per_node=2)")
              .describe()
              .find("field by field") == std::string::npos);
    CHECK(iterations_to_solve(device, host, "gmres(pc=amg(unknowns_per_node=2), restart=200)") <=
          200);
}

TEST_CASE("a choice warns of an input that does not fit, and not of one that it did not need",
          "[coupled]") {
    ON_EVERY_DEVICE;
    const Matrix<double> A = put<double>(device, laplacian(6));
    for (const Index rows : {36, 2}) {
        const Inputs inputs =
            Inputs()
                .set("fields", std::vector<int>(rows))
                .set("coordinates", put<double>(device, Dense(Dense::Ones(rows, 2))));
        CHECK(solve(build(A, "auto", inputs), Dense::Ones(36, 1)).report.warnings.size() ==
              (rows == 36 ? 0 : 2));
    }
}

TEST_CASE("a split takes more than two fields, one after another", "[coupled]") {
    ON_EVERY_DEVICE;
    // The fields have meshes of their own.
    Triplets entries;
    std::vector<int> labels;
    for (const int m : {20, 25, 30}) {
        const auto first = static_cast<int>(labels.size());
        add_block(entries, static_cast<double>(m * m) * laplacian(m), first, first);
        for (int k = 0; k < first; ++k) entries.emplace_back(k, first + k % (m * m), 5);
        labels.resize(first + m * m, m);
    }
    const Sparse host = sparse(std::ssize(labels), std::ssize(labels), entries);
    const Inputs inputs = Inputs().set("fields", labels);
    CHECK(build_preconditioner(put<double>(device, host), "split", inputs)
              .describe()
              .find("primal: split") != std::string::npos);
    CHECK(iterations_to_solve(device, host, "gmres(split)", inputs) <= 25);
}

TEST_CASE("multigrid finds near-null vectors that the constants miss", "[coupled][kernels]") {
    ON_EVERY_DEVICE;
    // Each unknown has a random sign, as in a gauge theory, so the smooth errors look rough.
    Random random(5, false);
    const Sparse signs = diagonal_matrix(2500,
                                         [&](Index /*i*/) { return random.chance(0.5) ? 1 : -1; }),
                 host = signs * laplacian(50) * signs;
    CHECK(3 * iterations_to_solve(device, host, "cg(amg(found_vectors=2))") <
          2 * iterations_to_solve(device, host, "cg(amg)"));
}

TEMPLATE_TEST_CASE("multigrid tells fields apart that form no nodes", "[coupled][kernels]",
                   EVERY_SCALAR) {
    using T = TestType;
    ON_EVERY_DEVICE;
    const Sparse host = staggered_stress(epsilon<T> < 1e-10 ? 100 : 30);
    const Sparse units = diagonal_matrix(host.rows(),
                                         [&](Index i) { return 2 * i < host.rows() ? 1 : 3; }),
                 held = diagonal_matrix(host.rows(), [](Index i) { return i < 30 ? 1 : 0; });
    CHECK(build_preconditioner(put<T>(device, host), "amg").describe().find("by affinity") !=
          std::string::npos);
    CHECK(iterations_to_solve<T>(device, host, "cg(amg)") <= 40);
    CHECK(iterations_to_solve<T>(device, units * host * units, "cg(amg)") <= 40);
    CHECK(iterations_to_solve<T>(device, held + Sparse((identity(host.rows()) - held) * host),
                                 "gmres(amg, restart=50)") <= 50);
}

TEST_CASE("one field is not taken for several, though some of its entries repel", "[coupled]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(40) + Sparse(laplacian(40) * laplacian(40));
    CHECK(build_preconditioner(put<double>(device, host), "amg").describe().find("by affinity") ==
          std::string::npos);
}

TEST_CASE("once CG has found A indefinite, its hierarchy serves GMRES", "[coupled]") {
    ON_EVERY_DEVICE;
    const Sparse host = laplacian(60) - 0.016 * identity(3600);
    const Dense b = Random(6, false).block(3600, 1);
    const Report report = solve(build(put<double>(device, host), "auto(pc=amg)"), b).report;
    CHECK((report.converged() && report.iterations < 100));
    CHECK(std::ranges::count_if(report.attempts, [](const Attempt& own) {
              return own.config.starts_with("cg");
          }) == 1);
}

}  // namespace
}  // namespace krylith::test
