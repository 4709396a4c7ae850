"""pip puts libraries where the dynamic loader does not look."""

import re
from importlib.util import find_spec
from pathlib import Path

from . import _core


def _folders() -> list[Path]:
    """Those of our own wheel, and those of NVIDIA's wheels for our CUDA."""
    names = [f"cu{_core.cuda_major}"]
    if _core.cuda_major == 12:
        names += ["cublas", "cusolver", "cusparse"]
    spec = find_spec("nvidia")
    places = (spec and spec.submodule_search_locations) or ()
    bundled = Path(__file__).parent.with_name("krylith.libs")
    return [bundled, *(Path(place, name, "lib") for place in places for name in names)]


def point_at_wheels() -> None:
    """Names the libraries for their first use, without loading them."""
    files = [file for folder in _folders() for file in sorted(folder.glob("lib*.so*"))]
    # auditwheel puts a hash into the name of each library that it bundles.
    libraries = [(re.sub(r"-[0-9a-f]{8}\b", "", file.name), str(file)) for file in files]
    _core.set_installation(libraries, "install it with: pip install 'krylith[cuda]'")
