"""Krylith inside someone else's project: as a subdirectory, and as an installed package."""

import os
import re
import shutil

import pytest

APP = """file(WRITE ${CMAKE_BINARY_DIR}/app.cpp "int main() {}")
add_executable(app ${CMAKE_BINARY_DIR}/app.cpp)
target_link_libraries(app PRIVATE krylith::krylith)
"""


@pytest.mark.parametrize(
    "eigen",
    [
        "find_package(Eigen3 REQUIRED NO_MODULE)",
        "add_library(eigen INTERFACE)\nadd_library(Eigen3::Eigen ALIAS eigen)",
    ],
)
def test_beside_the_parents_eigen(shop, eigen):
    said = shop.project(f"{eigen}\nadd_subdirectory({shop.root} krylith)\n{APP}")
    assert "Warning" not in said


def test_the_parents_kokkos_serves_any_thread(shop):
    mock = shop.root / "tests/packaging/mock_kokkos"
    said = shop.project(
        f"""add_library(kokkos INTERFACE)
        target_include_directories(kokkos INTERFACE {mock})
        add_library(Kokkos::kokkos ALIAS kokkos)
        add_subdirectory({shop.root} krylith)
        add_executable(app {mock}/any_thread.cpp {shop.root}/device/error.cpp
                       $<TARGET_OBJECTS:krylith_chunks>)
        target_include_directories(app PRIVATE {shop.root}/include)
        target_compile_features(app PRIVATE cxx_std_20)
        target_link_libraries(app PRIVATE kokkos)""",
        KRYLITH_KOKKOS="AUTO",
        KRYLITH_TBB="OFF",
    )
    assert "Kokkos ON" in said
    shop.run("ninja", "-C", "build", "app")
    shop.run("build/app")


def test_compiled_function_templates_have_no_constraint(shop):
    """Clang 18 puts a constraint into the symbol, and GCC 12 does not."""
    declaration = re.compile(r"template <([^\n]*)>\n\s*((?:[^;{]|\{\})*\));")
    declarations = [
        found
        for header in (shop.root / "include").rglob("*.hpp")
        for found in declaration.findall(header.read_text())
        if "=" not in found[1].partition("(")[0]
    ]
    assert len(declarations) > 20
    assert [d for d in declarations if d[0].split()[0] != "class" or "requires" in d[1]] == []


@pytest.fixture
def prefix(shop):
    if "KRYLITH_BUILD" not in os.environ:
        pytest.skip("KRYLITH_BUILD names no build to install")
    shop.run("cmake", "--install", os.environ["KRYLITH_BUILD"], "--prefix", "prefix")
    return shop.folder / "prefix"


def pretend_built_with(shop, prefix, **variables):
    """Puts the package file of another configuration into the prefix."""
    shop.configure(build="other", **variables)
    shutil.copy(shop.folder / "other/krylithConfig.cmake", next(prefix.rglob("cmake/krylith")))


def test_found_twice_and_quietly_under_old_policies(shop, prefix):
    shop.write("user/part/CMakeLists.txt", f"find_package(krylith QUIET REQUIRED)\n{APP}")
    said = shop.project(
        """message("<start>")
        find_package(krylith 0.1 QUIET REQUIRED)
        find_package(krylith QUIET REQUIRED)
        add_subdirectory(part)
        message("<end>")""",
        policies="3.10",
        CMAKE_PREFIX_PATH=prefix,
    )
    assert not re.search("Found|Warning|Krylith", said.partition("<start>")[2])
    assert "<end>" in said


def test_sibling_folders_each_get_the_dependencies_targets_and_variables(shop, prefix):
    pretend_built_with(
        shop, prefix, KRYLITH_KOKKOS="AUTO", Kokkos_ROOT=shop.kokkos_package("OPENMP")
    )
    for name in "ab":
        shop.write(
            f"user/{name}/CMakeLists.txt",
            f"""find_package(krylith REQUIRED)
            if(TARGET Kokkos::kokkos AND LAPACK_LIBRARIES AND KRYLITH_WITH_KOKKOS STREQUAL "ON")
              message("{name} has ${{Kokkos_DEVICES}}")
            endif()""",
        )
    said = shop.project("add_subdirectory(a)\nadd_subdirectory(b)", CMAKE_PREFIX_PATH=prefix)
    assert "a has OPENMP\nb has OPENMP" in said


def test_components(shop, prefix):
    pretend_built_with(shop, prefix)
    said = shop.project(
        """find_package(krylith REQUIRED OPTIONAL_COMPONENTS mpi)
        message("mpi is ${krylith_mpi_FOUND}")
        find_package(krylith REQUIRED COMPONENTS mpi)""",
        CMAKE_PREFIX_PATH=prefix,
        fails=True,
    )
    assert "mpi is OFF" in said
    assert "lacks the component mpi" in said


def test_the_package_takes_the_builds_kokkos_or_is_not_found(shop, prefix):
    kokkos = shop.kokkos_package("OPENMP")
    pretend_built_with(shop, prefix, KRYLITH_KOKKOS="AUTO", Kokkos_ROOT=kokkos)
    body = 'find_package(krylith QUIET)\nmessage("found ${krylith_FOUND} with ${Kokkos_DIR}")'
    assert f"found 1 with {kokkos}" in shop.project(body, CMAKE_PREFIX_PATH=prefix)
    moved = kokkos.rename(shop.folder / "moved")
    assert "found 0" in shop.project(body, build="second", CMAKE_PREFIX_PATH=prefix)
    said = shop.project(body, build="third", CMAKE_PREFIX_PATH=prefix, Kokkos_ROOT=moved)
    assert f"found 1 with {moved}" in said


def test_a_lapack_with_wide_integers_is_refused(shop, prefix):
    for use in (f"add_subdirectory({shop.root} krylith)", "find_package(krylith REQUIRED)"):
        said = shop.project(
            f"set(BLA_SIZEOF_INTEGER 8)\n{use}", CMAKE_PREFIX_PATH=prefix, fails=True
        )
        assert "32-bit integers" in " ".join(said.split())
