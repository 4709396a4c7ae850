import shutil

import pytest


@pytest.mark.parametrize(("chosen", "builds_again"), [(None, True), ("80-real", False)])
def test_a_build_without_a_card_is_made_again_for_the_first_one(shop, chosen, builds_again):
    shutil.copytree(shop.root / "scripts", shop.folder / "scripts")
    shop.write("cmake/cudss_release", "0")
    shop.write("main.cpp", "int main() {}")
    shop.write(
        "CMakeLists.txt",
        """cmake_minimum_required(VERSION 3.22)
        project(mock CXX)
        set(CMAKE_CUDA_ARCHITECTURES "the card" CACHE STRING "")
        message("compiles for ${CMAKE_CUDA_ARCHITECTURES}")
        add_executable(krylith_program main.cpp)
        set_target_properties(krylith_program PROPERTIES OUTPUT_NAME krylith)""",
    )
    # The mock needs none of the packages that the script would install.
    shop.program("dpkg-query", "echo install ok installed")
    shop.program("nvidia-smi", "exit 9")
    assert "compiles for 75-virtual" in shop.run("scripts/run")
    assert shop.run("scripts/run") == ""
    if chosen:
        shop.run("cmake", "build", f"-DCMAKE_CUDA_ARCHITECTURES={chosen}")
    shop.program("nvidia-smi", "echo GPU 0")
    ranks = shop.run("sh", "-c", "for k in 1 2 3; do scripts/run && echo ran & done; wait")
    assert (ranks.count("compiles for the card"), ranks.count("ran\n")) == (builds_again, 3)
    assert shop.run("scripts/run") == ""
