"""Builds the package with scikit-build-core, and then completes the wheel's metadata.

Only CMake knows which CUDA the build has, and whether it holds the program. There is no hook for
the metadata alone, so installers take it from the wheel.
"""

import re
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from scikit_build_core import build
from wheel.wheelfile import WheelFile

build_sdist = build.build_sdist
get_requires_for_build_sdist = build.get_requires_for_build_sdist
get_requires_for_build_wheel = build.get_requires_for_build_wheel
get_requires_for_build_editable = build.get_requires_for_build_editable


def is_for_any_machine(cmake_cache: str) -> bool:
    return re.search(r"^KRYLITH_WHEEL:\w+=ON$", cmake_cache, re.MULTILINE) is not None


def requirements(cmake_cache: str) -> str:
    wanted = ["numpy>=1.24"]
    cuda = re.search(r"^KRYLITH_CUDA_MAJOR:INTERNAL=(\d+)", cmake_cache, re.MULTILINE)
    if cuda:
        cudss = f"nvidia-cudss-cu{cuda[1]}=={Path('cmake/cudss_release').read_text().strip()}"
        extra = '; extra == "cuda"'
        # Whoever builds with the toolkit has a GPU in mind, and lacks only cuDSS.
        wanted.append(cudss + extra if is_for_any_machine(cmake_cache) else cudss)
        wanted.append(f"cuda-toolkit[cublas,cudart,cusolver,cusparse]=={cuda[1]}.*{extra}")
    return "Provides-Extra: cuda\n" * bool(cuda) + "".join(
        f"Requires-Dist: {name}\n" for name in wanted
    )


def built_by(hook: Any, folder: str, settings: dict[str, Any] | None) -> str:
    with TemporaryDirectory() as work:
        settings = {"build-dir": str(Path(work, "build")), **(settings or {})}
        name: str = hook(work, settings)
        place = re.sub(r"{\w+}", "*", str(Path(settings["build-dir"], "CMakeCache.txt").absolute()))
        cache = max(Path("/").glob(place[1:]), key=lambda file: file.stat().st_mtime).read_text()
        lines = b"\n" + requirements(cache).encode()
        with WheelFile(Path(work, name)) as bare, WheelFile(Path(folder, name), "w") as whole:
            for member in bare.infolist():
                data = bare.read(member)
                if member.filename.endswith(".dist-info/METADATA"):
                    data = data.replace(b"\n", lines, 1)
                if member.filename != bare.record_path:
                    whole.writestr(member, data)
            if is_for_any_machine(cache):
                script = "[console_scripts]\nkrylith = krylith.__main__:main\n"
                whole.writestr(f"{bare.dist_info_path}/entry_points.txt", script)
    return name


def build_wheel(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    return built_by(build.build_wheel, wheel_directory, config_settings)


def build_editable(
    wheel_directory: str,
    config_settings: dict[str, Any] | None = None,
    metadata_directory: str | None = None,
) -> str:
    return built_by(build.build_editable, wheel_directory, config_settings)
