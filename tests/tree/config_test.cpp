#include <fstream>

#include "tests/cli/program.hpp"
#include "tests/support/methods.hpp"
#include "tests/support/oracle.hpp"

namespace krylith::test {
namespace {

TEST_CASE("a config prints in one form, which parses to the same tree", "[tree]") {
    for (const auto& [given, printed] : std::vector<std::pair<std::string, std::string>>{
             {"cg(pc=amg(smoothing_steps=3), rtol=1e-10)",
              "cg(pc=amg(smoothing_steps=3), rtol=1e-10)"},
             {" cg (\n rtol = +.000000010 , amg() ,\t) ", "cg(pc=amg, rtol=1e-8)"},
             {"cg(pc=none)", "cg"},
             {"gmres(repartition(amg))", "gmres(pc=repartition(amg))"},
             {"gmres(block-jacobi, restart=1e2, history=1)",
              "gmres(pc=block-jacobi, history=true, restart=100)"},
             {"fgmres(pc=single(inner=cg(rtol=1e-2, pc=amg)))",
              "fgmres(pc=single(cg(pc=amg, rtol=0.01)))"},
             {"idr(max_iterations=9223372036854775807)", "idr(max_iterations=9223372036854775807)"},
             {"auto(strength=0.5, pc=auto, atol=-0.0)", "auto(atol=0, strength=0.5)"},
             {"cg(pc=given(input=mass))", "cg(pc=given(input=mass))"}}) {
        CHECK(to_string(Config(given)) == printed);
        CHECK(Config(printed) == Config(given));
    }
    CHECK(Config("cg(pc=amg)") != Config("cg(pc=amg(strength=0.25))"));
    const Config config("cg(pc=amg(smoothing_steps=3))");
    CHECK(config.child("pc").value("smoothing_steps") == Config::Value(3));
    CHECK(!config.value("rtol"));
    CHECK(Config("cg").with_child("pc", Config("amg").with_value("smoothing_steps", 3)) == config);
}

TEST_CASE("numbers come back to the last bit", "[tree]") {
    std::mt19937_64 bits(15);
    for (int k = 0; k < 2000; ++k) {
        const auto number = k == 0 ? 5e-324 : k == 1 ? 0x1p63 : std::bit_cast<double>(bits() >> 1);
        if (!std::isfinite(number)) continue;
        const Config parsed(to_string(Config("cg").with_value("atol", number)));
        REQUIRE(parsed.value("atol") == Config::Value(number));
    }
}

TEST_CASE("a bad config is refused with its place and the nearest name", "[tree]") {
    for (const auto& [text, place, cause] : std::vector<std::tuple<std::string, int, std::string>>{
             {"cg(pc=amgg)", 7, "the nearest is 'amg'"},
             {"cg(pc=amg(smoothing=3))", 11, "the nearest is 'smoothing_steps'"},
             {"cg(rtl=1)", 4, "the nearest is 'rtol'"},
             {"cg(restart=5)", 4, "cg has no key 'restart'"},
             {"cg(pc=jacobi(degree=2))", 14, "it has no keys"},
             {"cg(rtol=-1)", 9, "rtol is -1; expected a finite number, 0 or more"},
             {"cg(rtol=nan)", 9, "rtol is nan"},
             {"cg(rtol=1e999)", 9, "rtol is '1e999'"},
             {"cg(rtol=true)", 9, "rtol is true"},
             {"gmres(restart=2.5)", 15, "a whole number"},
             {"gmres(restart=3000000000)", 15, "below 2^31"},
             {"amg(unknowns_per_node=17)", 23, "from 0 to 16"},
             {"chebyshev(ratio=1)", 17, "above 1"},
             {"cg(history=yes)", 12, "true or false"},
             {"cg(rtol=1, rtol=2)", 12, "given twice"},
             {"cg(amg, jacobi)", 9, "given twice"},
             {"cg(rtol)", 8, "expected '='"},
             {"cg(pc=gmres)", 7, "use fcg or fgmres"},
             {"gmres(pc=single(cg))", 10, "changes from one use to the next"},
             {"cg(pc=auto(rtol=1))", 7, "auto chooses a preconditioner"},
             {"single(none)", 8, "single needs"},
             {"cg(pc=amg", 10, "the text ends"},
             {"cg) ", 3, "expected the end"},
             {"cg(pc=\xff)", 7, "the byte 255"},
             {"", 1, "expected a kind"}}) {
        const std::string& own = text;
        const std::string message = error_of([&] { Config::parse(own); });
        CAPTURE(own, message);
        CHECK(message.find(detail::text("at character ", place, ":")) != std::string::npos);
        CHECK(message.find(cause) != std::string::npos);
    }
    CHECK_REFUSED("expected a kind", Config("cg").with_value("pc", 1));
    CHECK_REFUSED("a finite number", Config("cg").with_child("rtol", "amg"));
    CHECK(Config("gmres(pc=cg(assume_linear=true))").child("pc").kind() == "cg");
}

TEST_CASE("depth and length have limits", "[tree]") {
    const auto nested = [](int levels) {
        std::string text = "amg";
        for (int k = 1; k < levels; ++k) text.insert(0, "fcg(").append(")");
        return text;
    };
    CHECK(Config(nested(Config::max_depth)).kind() == "fcg");
    CHECK_REFUSED("more than 16 levels", Config(nested(Config::max_depth + 1)));
    CHECK_REFUSED("more than 16 levels", Config("fcg").with_child("pc", nested(Config::max_depth)));
    CHECK(Config("cg" + std::string(Config::max_length - 2, ' ')).kind() == "cg");
    CHECK_REFUSED("at most 4096", Config(nested(100'000 / 50)));
}

TEST_CASE("each key's range is one that its kind takes", "[tree]") {
    const Matrix<double> A = put<double>(Device::host(), laplacian(4));
    int built = 0;
    for (const detail::KindInfo* kind : library_kinds()) {
        for (const detail::KeyInfo& key : kind->keys) {
            if (key.type != detail::KeyInfo::Type::whole) continue;
            // Whether these suit depends on the inputs, and on the matrix.
            if (key.name == "field" || key.name == "max_bytes") continue;
            for (const double value : {key.range.least, std::min(key.range.most, 1e6)}) {
                CAPTURE(kind->name, key.name, value);
                const Config config = Config(kind->name).with_value(key.name, value);
                CHECK(error_of([&] { build(A, config); }).empty());
                ++built;
            }
        }
    }
    CHECK(built > 50);
}

TEST_CASE("the manual's tables are those of the program", "[tree]") {
    const std::string tables = shell(TemporaryFolder(), "krylith kinds").out;
    CHECK(tables.find("| `amg` | `smoothing_steps` |") != std::string::npos);
    INFO("replace the tables in docs/options.md by the output of `krylith kinds`");
    CHECK(read_text(KRYLITH_SOURCE "/docs/options.md").ends_with(tables));
}

}  // namespace
}  // namespace krylith::test
