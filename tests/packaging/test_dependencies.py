"""A dependency that is absent, too old or half there never stops a build under AUTO."""

import re
import shutil

import pytest

NVCC = shutil.which("nvcc")
needs_nvcc = pytest.mark.skipif(not NVCC, reason="nvcc is absent")
needs_mpi = pytest.mark.skipif(not shutil.which("mpicxx"), reason="MPI is absent")


def check_left_out(shop, name, reason, **variables):
    """AUTO goes on with one line that gives the reason and a remedy; ON stops with that line."""
    said = shop.configure(**variables, **{f"KRYLITH_{name}": "AUTO"})
    (line,) = (line for line in said.splitlines() if f"Krylith: no {name}: " in line)
    assert reason in line
    assert "; " in line
    assert f"{name} OFF" in said.upper()
    stopped = shop.configure(**variables, **{f"KRYLITH_{name}": "ON"}, fails=True)
    assert line.removeprefix("-- ") in stopped


def test_mpi_without_headers(shop):
    wrapper = shop.program("mpicxx", f"echo g++ -I{shop.folder} -lm")
    check_left_out(shop, "MPI", "with its headers", MPI_CXX_COMPILER=wrapper, MPI_SKIP_GUESSING=1)


def test_the_empty_mpi_target_of_a_parent_project(shop):
    said = shop.project(
        f"add_library(MPI::MPI_CXX INTERFACE IMPORTED)\nadd_subdirectory({shop.root} krylith)",
        KRYLITH_MPI="AUTO",
    )
    assert "no MPI: a program for MPI 3 does not build" in said


@needs_mpi
@pytest.mark.parametrize(
    ("version", "folder", "reason"),
    [
        ("3.20.0", "include", "does not build with this MPI"),
        ("3.20.0", "gone", "headers are not in"),
        ("3.15.0", "include", "PETSc 3.18 or later"),
    ],
)
def test_unusable_petsc(shop, version, folder, reason):
    shop.write("include/petscksp.h", '#error "PETSc was configured with another MPI"')
    flags = f"Cflags: -I{shop.folder}/{folder}"
    shop.write("PETSc.pc", f"Name: PETSc\nDescription: mock\nVersion: {version}\n{flags}")
    shop.environment["PKG_CONFIG_PATH"] = str(shop.folder)
    check_left_out(shop, "PETSC", reason, KRYLITH_MPI="ON")


@pytest.mark.parametrize(
    ("script", "reason"),
    [
        ("echo 'Cuda compilation tools, release 12.2, V12.2.140'", "is of CUDA 12.2"),
        ("echo 'Cuda compilation tools, release 12.4, V12.4.131'", "fails on a small program"),
        ("exit 127", "does not give nvcc's version"),
    ],
)
def test_unusable_nvcc(shop, script, reason):
    check_left_out(shop, "CUDA", reason, CMAKE_CUDA_COMPILER=shop.program("nvcc", script))


@needs_nvcc
def test_nvcc_without_cusolver(shop):
    # A copy of the toolkit would not do, since CMake also looks in the system's folders.
    hide = shop.write("toolchain.cmake", 'set(CUDA_cusolver_LIBRARY "" CACHE FILEPATH "")')
    check_left_out(shop, "CUDA", "comes without libcusolver", CMAKE_TOOLCHAIN_FILE=hide)


@needs_nvcc
def test_only_cards_before_turing(shop):
    shop.program("nvidia-smi", "echo 6.1")
    check_left_out(shop, "CUDA", "compute capability 6.1")


def test_broken_fortran_compiler(shop):
    compiler = shop.program("gfortran", "exit 1")
    check_left_out(shop, "FORTRAN", "fails on a small program", CMAKE_Fortran_COMPILER=compiler)


def test_kokkos_whose_package_points_to_missing_files(shop):
    shop.write("kokkos/KokkosConfig.cmake", 'message(FATAL_ERROR "a file does not exist")')
    check_left_out(shop, "KOKKOS", "fails on a small program", Kokkos_ROOT=shop.folder / "kokkos")


def test_dependencies_that_go_between_two_configurations(shop):
    kokkos = shop.kokkos_package("OPENMP")
    # As for ccache, the compiler is the first word of several.
    shop.environment["CXX"] = f"""{shop.program("launcher", 'exec "$@"')} c++"""
    for _ in range(2):
        assert "Kokkos ON" in shop.configure(KRYLITH_KOKKOS="AUTO", Kokkos_ROOT=kokkos)
    shutil.rmtree(kokkos)
    said = shop.configure(KRYLITH_KOKKOS="AUTO", KRYLITH_MPI="AUTO", MPI_CXX_HEADER_DIR=kokkos)
    assert "Kokkos OFF" in said
    assert f"no MPI: {kokkos} is gone" in said


def test_the_nvcc_on_the_path_is_taken(shop):
    nvcc = shop.program("nvcc", "echo release 11.5")
    check_left_out(shop, "CUDA", f"{nvcc} is of CUDA 11.5")


def test_serial_kokkos_is_taken_only_on_request(shop):
    root = shop.kokkos_package("SERIAL")
    assert "Serial back end alone" in shop.configure(KRYLITH_KOKKOS="AUTO", Kokkos_ROOT=root)
    assert "Kokkos ON" in shop.configure(KRYLITH_KOKKOS="ON", Kokkos_ROOT=root)


@pytest.mark.parametrize(
    ("smi", "given", "expected"),
    [
        ("echo 'Driver/library version mismatch'; echo 580.95; exit 18", "", "75-virtual;90-real"),
        ("echo 9.0; exit 1", "", "75-virtual;90-real"),
        ("echo '[N/A]'", "", "75-virtual;90-real"),
        ("echo 6.1; echo 8.0; echo 7.0; echo 8.0", "", "80-real"),
        ("echo 7.5; echo 12.0", "", "75-real;90-virtual"),
        ("echo 8.0", "90-real", "90-real"),
        ("echo 8.0", "52", "80-real"),
        ("exit 9", "all", "75;80;86;90"),
        ("exit 9", "all-major", "75;80;90"),
        ("exit 9", "70 86", "86"),
    ],
)
def test_architectures(shop, smi, given, expected):
    shop.program("nvidia-smi", smi)
    nvcc = shop.program("nvcc", "printf 'sm_50\\nsm_75\\nsm_80\\nsm_86\\nsm_90\\n'")
    script = f"""cmake_minimum_required(VERSION 3.22)
        set(CMAKE_CUDA_ARCHITECTURES {given})
        include({shop.root}/cmake/gpu_architectures.cmake)
        krylith_choose_architectures({nvcc})
        message("chosen: ${{architectures}}.")"""
    assert f"chosen: {expected}." in shop.run("cmake", "-P", shop.write("choose.cmake", script))


@needs_nvcc
def test_oldest_cmake_with_nvcc_and_a_broken_driver(shop):
    cmake = shop.root / "build/cmake-3.22/cmake/data/bin/cmake"
    if not cmake.exists():
        pytest.skip("scripts/test installs CMake 3.22")
    shop.program("nvidia-smi", "echo 'NVML library version: 580.95'; exit 18")
    said = shop.configure(cmake=cmake, KRYLITH_CUDA="AUTO")
    assert "nvidia-smi lists no GPU" in said
    assert "for the architectures 75-virtual;90" in said


def test_cblas_in_a_library_of_its_own(shop):
    def library(name, *symbols):
        source = shop.write(f"{name}.c", "".join(f"void {s}(void) {{}}\n" for s in symbols))
        shop.run("cc", "-shared", "-fPIC", source, "-o", f"lib{name}.so")

    shop.write("cblas.h", "")
    variables = {
        "BLA_VENDOR": "Generic",
        "CMAKE_LIBRARY_PATH": shop.folder,
        "KRYLITH_CBLAS_INCLUDE": shop.folder,
    }
    library("blas", "sgemm_")
    library("lapack", "cheev_")
    library("cblas", "unrelated")
    assert "has no CBLAS functions" in shop.configure(**variables, fails=True)
    library("cblas", "cblas_zgemm")
    shop.configure(**variables)
    commands = shop.run("ninja", "-C", "build", "-t", "commands", "krylith_c")
    assert re.search(r"-lcblas|libcblas\.so", commands)
