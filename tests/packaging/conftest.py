import os
import subprocess
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parents[2]
OPTIONAL = ("CUDA", "FORTRAN", "KOKKOS", "MPI", "PETSC")


class Workshop:
    """A folder in which a test writes mocks and projects, and configures them."""

    def __init__(self, folder):
        self.folder = folder
        self.root = ROOT
        self.environment = dict(os.environ, PATH=f"{folder}/bin:{os.environ['PATH']}")
        self.environment.pop("CUDAARCHS", None)

    def write(self, name, text):
        path = self.folder / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text + "\n")
        return path

    def program(self, name, script):
        path = self.write(f"bin/{name}", f"#!/bin/sh\n{script}")
        path.chmod(0o755)
        return path

    def run(self, *command, fails=False):
        done = subprocess.run(
            command,
            cwd=self.folder,
            env=self.environment,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            text=True,
        )
        assert (done.returncode != 0) == fails, done.stdout
        return done.stdout

    def configure(self, source=ROOT, *, build="build", cmake="cmake", fails=False, **variables):
        """Each optional dependency is off unless the test names it."""
        variables = {f"KRYLITH_{name}": "OFF" for name in ("PROGRAM", *OPTIONAL)} | variables
        flags = [f"-D{name}={value}" for name, value in variables.items()]
        return self.run(
            cmake, "--no-warn-unused-cli", "-GNinja", "-S", source, "-B", build, *flags, fails=fails
        )

    def project(self, body, *, policies="3.22", languages="CXX", **arguments):
        start = f"cmake_minimum_required(VERSION {policies})\nproject(user LANGUAGES {languages})\n"
        return self.configure(self.write("user/CMakeLists.txt", start + body).parent, **arguments)

    def kokkos_package(self, devices):
        """Returns the root of an installed mock."""
        self.write(
            "kokkos/lib/cmake/Kokkos/KokkosConfig.cmake",
            f"""set(Kokkos_DEVICES {devices})
            add_library(Kokkos::kokkos INTERFACE IMPORTED)
            target_include_directories(Kokkos::kokkos INTERFACE {ROOT}/tests/packaging/mock_kokkos)
            """,
        )
        return self.folder / "kokkos"


@pytest.fixture
def shop(tmp_path):
    return Workshop(tmp_path)
