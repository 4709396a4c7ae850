"""Copies a repaired wheel, and adds the licence of each library that it holds."""

import argparse
import json
import re
from importlib.metadata import files
from pathlib import Path

from wheel.wheelfile import WheelFile

#: conda-forge's packages whose code is compiled into the module, and so leaves no file.
COMPILED_IN = ("cli11", "eigen", "fmt", "libstdcxx", "nlohmann_json")


def conda_licences(prefix: Path, bundled: set[str]) -> dict[str, Path]:
    found, unclaimed = {}, set(bundled)
    for record in prefix.glob("conda-meta/*.json"):
        package = json.loads(record.read_text())
        own = bundled & {file.removeprefix("lib/") for file in package["files"]}
        if not own and package["name"] not in COMPILED_IN:
            continue
        unclaimed -= own
        # GCC's packages install their licence, and the others keep it in the package cache.
        texts = [prefix / file for file in package["files"] if file.startswith("share/licenses/")]
        texts += Path(package["extracted_package_dir"], "info/licenses").rglob("*")
        if not texts:
            raise SystemExit(f"{package['name']} has no licence file")
        for text in filter(Path.is_file, texts):
            found[f"{package['name']}-{package['version']}/{text.name}"] = text
    if unclaimed:
        raise SystemExit(f"no licence is known for {', '.join(sorted(unclaimed))}")
    return found


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("wheel", type=Path)
    parser.add_argument("folder", type=Path, help="where the copy goes")
    parser.add_argument("--conda", type=Path, required=True, help="the libraries' environment")
    parser.add_argument("--mumps", type=Path, required=True, help="the licence of MUMPS")
    options = parser.parse_args()
    options.folder.mkdir(parents=True, exist_ok=True)
    with WheelFile(options.wheel) as given:
        libraries = filter(None, map(re.compile(r"krylith\.libs/(.+)").match, given.namelist()))
        bundled = {re.sub(r"-[0-9a-f]{8}\b", "", library[1]) for library in libraries}
        licences = conda_licences(options.conda, bundled)
        licences["mumps/copyright"] = options.mumps
        licences["nanobind/LICENSE"] = next(
            Path(file.locate()) for file in files("nanobind") or () if file.name == "LICENSE"
        )
        # GCC's packages have only their exception to these.
        for name in ("GPL-3", "LGPL-2.1"):
            licences[f"gnu/{name}"] = Path("/usr/share/common-licenses", name)
        licences["NOTICE"] = Path(__file__).with_name("NOTICE")
        with WheelFile(options.folder / options.wheel.name, "w") as whole:
            for member in given.infolist():
                if not member.is_dir() and member.filename != given.record_path:
                    whole.writestr(member, given.read(member))
            for name, path in sorted(licences.items()):
                whole.writestr(f"{given.dist_info_path}/licenses/{name}", path.read_bytes())


if __name__ == "__main__":
    main()
