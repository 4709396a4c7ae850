"""pip puts cuDSS where the dynamic loader does not look."""

from importlib.util import find_spec
from pathlib import Path

from . import _core


def point_at_wheel() -> None:
    """Names the library for its first use, without loading it."""
    spec = find_spec("nvidia")
    for folder in (spec and spec.submodule_search_locations) or ():
        library = Path(folder, f"cu{_core.cuda_major}/lib/libcudss.so.1")
        if library.exists():
            _core.set_cudss_hint(str(library))
