"""The b that a file brings is used or refused, and its values are read in their own type."""

import ctypes.util
import gzip
import io
import os
import struct
import subprocess
import zipfile

import krylith
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from samples import MARKET, B, S, boeing_of, petsc_of, saved, tar_of

pytestmark = pytest.mark.skipif(not ctypes.util.find_library("archive"), reason="needs libarchive")
COLUMN, TEXT, NPY = saved(scipy.io.mmwrite, B[:, None]), saved(np.savetxt, B), saved(np.save, B)
PARTS = dict(np.load(io.BytesIO(saved(sp.save_npz, S))))
INDEX_SET = np.array([1211218, 2, 0, 1], ">i4").tobytes()


def zip_of(members):
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w") as archive:
        for name, content in members.items():
            archive.writestr(name, content)
    return file.getvalue()


def petsc_vector(x, scalar=">f8"):
    return np.array([1211214, len(x)], ">i4").tobytes() + x.astype(scalar).tobytes()


WITH_B = {
    "a row": tar_of({"A.mtx": MARKET, "b.mtx": saved(scipy.io.mmwrite, B[None])}),
    "text": tar_of({"b.txt": TEXT, "._b.txt": b"\0", "A.mtx": MARKET, "README": b"Hello"}),
    "rhs": tar_of({"A.mtx": MARKET, "step1_RHS.csv": TEXT}),
    "npy in a zip": zip_of({"A.mtx": MARKET, "b.npy": NPY}),
    "beside an npz": zip_of({"A.npz": saved(sp.save_npz, S), "b.npy": NPY}),
    "dense npz": saved(np.savez, A=S.toarray(), b=B),
    "sparse npz": saved(np.savez, **PARTS, rhs=B),
    "a folder": tar_of({"run/run_b.mtx": COLUMN, "run/run_A.mtx": MARKET}),
    "NIST's name": tar_of({"e05/e05.mtx": MARKET, "e05/e05_rhs1.mtx": COLUMN}),
    "an extension": tar_of({"A.mtx": MARKET, "A.rhs": TEXT}),
    "gzipped text": tar_of({"A.mtx": MARKET, "b.txt.gz": gzip.compress(TEXT)}),
    "an npz of its own": tar_of({"A.mtx": MARKET, "x_b.npz": saved(np.savez, b=B)}),
    "after an index set": petsc_of(S) + INDEX_SET + petsc_vector(B),
}
IN_DOUBT = {
    "too short": tar_of({"A.mtx": MARKET, "b.txt": saved(np.savetxt, B[1:])}),
    "decimal commas": tar_of({"A.mtx": MARKET, "b.txt": TEXT.replace(b".", b",")}),
    "MATLAB's": tar_of({"A.mtx": MARKET, "b.mat": saved(scipy.io.savemat, {"b": B})}),
    "another name": tar_of({"A.mtx": MARKET, "load.txt": TEXT}),
    "another name in a zip": zip_of({"A.mtx": MARKET, "f.npy": NPY}),
    "another name in an npz": saved(np.savez, **PARTS, f=B),
    "another name in a folder": tar_of({"run/run_A.mtx": MARKET, "run/run_f.mtx": COLUMN}),
    "a load in the collection": tar_of({"m/m.mtx": MARKET, "m/m_f.mtx": COLUMN}),
    "raw bytes": tar_of({"A.mtx": MARKET, "b0.bin": B.tobytes()}),
    "a long comment": tar_of({"A.mtx": MARKET, "c.txt": b"#" * 2000 + b"\n" + TEXT}),
    "damaged": tar_of({"A.mtx": MARKET, "b.mtx": COLUMN[: len(COLUMN) - 8]}),
    "a short Vec": petsc_of(S, B[1:]),
    "after a second Mat": petsc_of(S) + petsc_of(S, B),
}


@pytest.mark.parametrize("name", WITH_B)
def test_a_files_b_is_found(name, read):
    A, b, _ = read(WITH_B[name])
    assert (A.to_scipy() != S).nnz == 0 and np.array_equal(b, B)


@pytest.mark.parametrize("name", IN_DOUBT)
def test_a_b_that_is_not_taken_is_not_dropped(name, read):
    for reader in (krylith.read_system, krylith.read_vectors):
        with pytest.raises(ValueError, match="right-hand side is not read"):
            read(IN_DOUBT[name], reader)
    assert (read(IN_DOUBT[name], krylith.read_matrix).to_scipy() != S).nnz == 0


def test_other_members_are_no_b_and_a_b_is_no_matrix(read):
    assert read(tar_of({"m/m.mtx": MARKET, "m/m_coord.mtx": COLUMN, "m/size": b"4\n"}))[1] is None
    assert read(petsc_of(S) + INDEX_SET + petsc_of(S))[1] is None
    assert read(tar_of({"m/m.mtx": MARKET, "m/m_B.mtx": MARKET}))[1] is None
    assert (read(tar_of({"case-b.mtx": MARKET, "README": b"Hello"}))[0].to_scipy() != S).nnz == 0
    with pytest.raises(ValueError, match="no matrix"):
        read(tar_of({"run/run_K.mtx": MARKET, "run/run_b.mtx": COLUMN}))


@pytest.mark.parametrize("line", ['"{}"', "{},", '"{}",', " '{}' ;;"])
def test_a_column_from_a_spreadsheet(line, read):
    text = "".join(line.format(x) + "\r\n" for x in B) + ",\r\n"
    assert np.array_equal(read(text, krylith.read_vectors), B)
    with pytest.raises(ValueError, match="no comma"):
        read(text.replace(".", ","), krylith.read_vectors)


def quadruple(x):
    bits = struct.unpack(">Q", struct.pack(">d", x))[0]
    exponent = (bits >> 52 & 0x7FF) - 1023 + 16383 if x else 0
    return (bits >> 63 << 127 | exponent << 112 | bits % 2**52 << 60).to_bytes(16, "big")


STENCILS = [(-1, 2, -1), (-1, 4, -1), (-1024, 2048, -1024), (-0.1, 0.3, -1 / 3), (1e-9, 3e8, 7)]


@pytest.mark.parametrize("stencil", [*STENCILS, None], ids=str)
def test_petscs_values_are_never_read_as_other_numbers(stencil, read, random):
    A = sp.diags_array(
        stencil or list(random(3, 30)), offsets=[-1, 0, 1], shape=(30, 30), dtype=float
    ).tocsr()
    Z, start = A * (1 + 0.5j), petsc_of(A)[: -8 * A.nnz]

    def found(content, dtype=None):
        return read(content, lambda path: krylith.read_matrix(path, dtype=dtype)).to_scipy().data

    for M, scalar in ((A, "f4"), (A, "f8"), (A, "c16"), (Z, "c16")):
        assert np.array_equal(found(petsc_of(M, scalar=">" + scalar)), M.data.astype(scalar))
    assert np.array_equal(found(start + b"".join(map(quadruple, Z.data.view(float)))), Z.data)
    if stencil != STENCILS[2]:
        assert np.array_equal(found(start + b"".join(map(quadruple, A.data))), A.data)
    else:
        with pytest.raises(ValueError, match="as much sense"):
            found(start + b"".join(map(quadruple, A.data)))
    assert np.array_equal(found(petsc_of(Z, scalar=">c8"), "c8"), Z.data.astype("c8"))
    if stencil is None:
        assert np.array_equal(found(petsc_of(Z, scalar=">c8")), Z.data.astype("c8"))
        assert np.array_equal(found(petsc_of(A), "c8"), A.data.astype("c8"))
    if stencil in STENCILS[:3]:
        with pytest.raises(ValueError, match="doubles or complex floats"):
            found(petsc_of(A, scalar=">c8"), "c8")
    if stencil in (*STENCILS[:3], None):
        with pytest.raises(ValueError, match="cut short"):
            found(petsc_of(A)[: -4 * A.nnz])


def test_scaled_stencils_keep_their_type(read):
    L = sp.csr_array(sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(5, 5)))
    for k in range(1, 300):
        for A, scalar, dtype in (
            (L * (k * 1e8), ">f8", None),
            (L * (12000.0 + k) ** 2, ">f8", None),
            (L + sp.eye_array(5) / (k + 3000) ** 2, ">f8", None),
            (L * (k / 100 + 0.001), ">c16", None),
            (L + (k // 4 * 2 + 1.2) * 0.1j * sp.eye_array(5), ">c8", "c8"),
        ):
            found = read(
                petsc_of(A, scalar=scalar), lambda p, d=dtype: krylith.read_matrix(p, dtype=d)
            )
            assert np.array_equal(found.to_scipy().data, A.data.astype(scalar))


@pytest.mark.parametrize("scalar", [">f4", ">f8", ">c16"])
def test_point_loads_and_constants_of_petscs(scalar, read):
    for x in (np.eye(20)[0], np.tile([3.0, 0], 10), np.full(20, 2.1)):
        assert np.array_equal(read(petsc_vector(x, scalar), krylith.read_vectors), x.astype(scalar))


def test_the_program_reads_a_vec_in_its_matrixs_type(tmp_path, random):
    A = sp.csr_array(random(9, 9, dtype="F") + 9 * np.eye(9, dtype="F"))
    (tmp_path / "A").write_bytes(petsc_of(A, scalar=">c8"))
    (tmp_path / "b").write_bytes(petsc_vector(np.ones(9), ">c8"))
    command = [os.environ["KRYLITH_PROGRAM"], "solve", "A", "--rhs", "b", "--out", "x.npy"]
    subprocess.run(command, cwd=tmp_path, check=True)
    np.testing.assert_allclose(A @ np.load(tmp_path / "x.npy"), 1, atol=1e-6)


def test_an_npz_with_other_arrays_is_not_converted_in_place(tmp_path):
    content = saved(np.savez, **PARTS, parameters=[1.0])
    (path := tmp_path / "A.npz").write_bytes(content)
    run = subprocess.run([os.environ["KRYLITH_PROGRAM"], "info", path, "--out", path], check=False)
    assert run.returncode == 2 and path.read_bytes() == content


@pytest.mark.parametrize("spelled", ["(3(1PE25.16))", "(1P,3(E25.16))", "(3(1X,E24.16))"])
def test_groups_in_a_fortran_format(spelled, read):
    text = boeing_of(S).decode()
    assert "(3E25.16)" in text
    assert (read(text.replace("(3E25.16)", spelled))[0].to_scipy() != S).nnz == 0


def test_python_2s_shapes_and_amgxs_symmetric_blocks(read):
    assert np.array_equal(read(NPY.replace(b"(4,), } ", b"(4L,), }"), krylith.read_vectors), B)
    full = (S + S.T).toarray() + 1
    for rule in (lambda i, j: i // 2 >= j // 2, lambda i, j: i >= j):
        lines = [f"{i + 1} {j + 1} {x}\n" for (i, j), x in np.ndenumerate(full) if rule(i, j)]
        text = f"%%MatrixMarket matrix coordinate real symmetric\n%%AMGX 2 2\n4 4 {len(lines)}\n"
        assert np.array_equal(read(text + "".join(lines))[0].to_scipy().toarray(), full)
