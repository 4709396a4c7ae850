"""Small files of each format. As a script, it writes them into a folder for the fuzzer."""

import gzip
import io
import lzma
import sys
import tarfile
from pathlib import Path

import numpy as np
import scipy.io
import scipy.sparse as sp

S = sp.csr_array(np.array([[4.0, 0, 1, 0], [-1, 5, 0, 0], [0, 2.5, 6, -1e-3], [0, 0, 3, 7]]))
B = np.array([1.0, -2, 3, 0.5])


def saved(save, *arrays, **named):
    file = io.BytesIO()
    save(file, *arrays, **named)
    return file.getvalue()


def tar_of(members):
    file = io.BytesIO()
    with tarfile.open(fileobj=file, mode="w") as archive:
        for name, content in members.items():
            member = tarfile.TarInfo(name)
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return file.getvalue()


def petsc_of(A, *vectors, index=">i4", scalar=">f8"):
    parts = [([1211216, *A.shape, A.nnz], index), (np.diff(A.indptr), index)]
    parts += [(A.indices, index), (A.data, scalar)]
    for x in vectors:
        parts += [([1211214, len(x)], index), (x, scalar)]
    return b"".join(np.asarray(values).astype(dtype).tobytes() for values, dtype in parts)


def boeing_of(A):
    text = io.StringIO()
    scipy.io.hb_write(text, sp.csc_array(A))
    return text.getvalue().encode()


MARKET = saved(scipy.io.mmwrite, S)
AMGX = "%%MatrixMarket matrix coordinate real general\n%%{}\n2 2 2\n1 1 4\n2 2 5\n{}"
# Fields that touch, a scale factor, an implied point, a blank in an exponent, b and a first guess.
CARDS = """A title
             6             1             1             2             2
RSA                        2             2             3             0
(3I1)           (3I1)           (1P,2D8.1)          (2F4.1)
FG                         1             0
134
122
 4.0D+00-1.0D 01
    50.0
  15-2.5
 1.0 2.0
"""


SAMPLES = {
    "boeing": boeing_of(S),
    "cards": CARDS.encode(),
    "npy": saved(np.save, S.toarray()),
    "npz": saved(sp.save_npz, S),
    "petsc": petsc_of(S, B),
    "tar.gz": gzip.compress(tar_of({"A.mtx": MARKET})),
    "xz": lzma.compress(MARKET),
}


if __name__ == "__main__":
    unpacked = {form: saved(sp.save_npz, S.asformat(form), False) for form in ("bsr", "coo", "dia")}
    unpacked |= {
        "tar": tar_of({"A.mtx": MARKET})[:2048],
        "amgx": AMGX.format("AMGX rhs", "2\n3\n").encode(),
    }
    for name, content in (SAMPLES | unpacked).items():
        Path(sys.argv[1], name).write_bytes(content)
