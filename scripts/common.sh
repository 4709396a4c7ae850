# Sourced by the other scripts.
set -euo pipefail
root=$(cd "$(dirname "${BASH_SOURCE[0]}")/.." && pwd)
program_packages=(g++ cmake ninja-build libeigen3-dev libcli11-dev libfmt-dev libopenblas-dev
    nlohmann-json3-dev zlib1g-dev libarchive13 libmumps-seq-dev libmetis5 libtbb-dev)

test_packages=(catch2 libtrilinos-kokkos-dev libopenmpi-dev openmpi-bin petsc-dev pkg-config)

as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# Installs those of the named packages that are missing. Other systems must have them already.
install_packages() {
    command -v apt-get >/dev/null || return 0
    local missing=() package
    for package in "$@"; do
        [[ $(dpkg-query -W -f '${Status}' "$package" 2>/dev/null) == *"ok installed"* ]] ||
            missing+=("$package")
    done
    ((${#missing[@]} > 0)) || return 0
    echo "Installing ${missing[*]}" >&2
    as_root apt-get update -qq >&2
    as_root env DEBIAN_FRONTEND=noninteractive \
        apt-get install -y -qq --no-install-recommends "${missing[@]}" >&2
}

# Installs Python packages into build/venv, which also sees the system's, such as CuPy.
python=$root/build/venv/bin/python
install_python_packages() {
    install_packages python3-dev python3-venv
    [[ -x $python ]] || python3 -m venv --system-site-packages "$root/build/venv"
    "$python" -m pip install -q --disable-pip-version-check --no-compile 'nanobind>=2.10,<4' numpy 'scipy>=1.15' "$@"
}
python_flags=(-DKRYLITH_PYTHON=ON -DPython_EXECUTABLE="$python")

# For the tests that configure with the oldest CMake that is supported.
oldest_cmake=$root/build/cmake-3.22/cmake/data/bin/cmake
install_oldest_cmake() {
    [[ -x $oldest_cmake ]] ||
        "$python" -m pip install -q --disable-pip-version-check --target "$root/build/cmake-3.22" cmake==3.22.1
}

# download_packages FOLDER PACKAGES... fetches them without installing them.
download_packages() (
    cd "$1"
    apt-get download -qq "${@:2}" || { as_root apt-get update -qq && apt-get download -qq "${@:2}"; }
) >&2

# from_conda NAME PACKAGES... makes the environment build/conda/NAME.
from_conda() {
    [[ -d $root/build/conda/$1 ]] && return
    local conda
    conda=$(command -v micromamba || command -v conda) ||
        { echo "This step needs micromamba or conda." >&2 && exit 2; }
    "$conda" create -y -p "$root/build/conda/$1" --override-channels -c conda-forge "${@:2}"
}

# Headers for tests/interfaces, without the libraries that their packages would bring.
headers=$root/build/headers
install_clblast_header() {
    [[ ! -f /usr/include/clblast_c.h && ! -f $headers/clblast_c.h ]] || return 0
    command -v apt-get >/dev/null || return 0
    mkdir -p "$headers"
    download_packages "$headers" libclblast-dev
    dpkg-deb --fsys-tarfile "$headers"/libclblast-dev_*.deb |
        tar -x -C "$headers" --strip-components 3 ./usr/include/clblast_c.h
    rm "$headers"/libclblast-dev_*.deb
}
# The one release of cuDSS that the tests have run with. The wheel's backend reads it too.
cudss_release=$(<"$root/cmake/cudss_release")
# install_cudss CUDA_MAJOR puts it into build/cudss, where the builds of these scripts look.
install_cudss() {
    [[ ! -d $root/build/cudss/nvidia_cudss_cu$1-$cudss_release.dist-info ]] || return 0
    echo "Fetching cuDSS $cudss_release" >&2
    install_packages python3-venv libgomp1
    [[ -x $python ]] || python3 -m venv --system-site-packages "$root/build/venv"
    "$python" -m pip install -q --disable-pip-version-check --no-deps --upgrade \
        --target "$root/build/cudss" "nvidia-cudss-cu$1==$cudss_release" >&2
}
install_cudss_headers() {
    install_cudss 13
    mkdir -p "$headers"
    ln -sfn "$root/build/cudss/nvidia/cu13/include" "$headers/cudss"
}
# install_cudss_for FOLDER fetches it if that build has CUDA, unless KRYLITH_CUDSS names another.
install_cudss_for() {
    local major
    major=$(sed -n 's/^KRYLITH_CUDA_MAJOR:INTERNAL=//p' "$1/CMakeCache.txt")
    [[ -n $major && -z ${KRYLITH_CUDSS:-} ]] || return 0
    install_cudss "$major" || echo "cuDSS could not be fetched, so sparse factorizations will run on the host." >&2
}

# configure FOLDER [CMake flags]
configure() {
    cmake -S "$root" -B "$1" -G Ninja "${@:2}" \
        -DCMAKE_BUILD_RPATH="$root/build/cudss/nvidia/cu13/lib;$root/build/cudss/nvidia/cu12/lib"
}

# build FOLDER [targets]
build() {
    ninja -C "$1" -j "$(nproc)" "${@:2}"
}
