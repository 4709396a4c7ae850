"""Files that NumPy, SciPy and Python's own modules write, and public ones with known answers."""

import bz2
import csv
import ctypes.util
import dataclasses
import gzip
import io
import json
import lzma
import os
import pickle
import subprocess
import zipfile
from functools import reduce
from pathlib import Path

import krylith
import numpy as np
import pytest
import scipy.io
import scipy.sparse as sp
from samples import AMGX, CARDS, MARKET, SAMPLES, B, S, boeing_of, petsc_of, saved, tar_of

pytestmark = pytest.mark.skipif(not ctypes.util.find_library("archive"), reason="needs libarchive")
DATA = os.environ.get("KRYLITH_TEST_DATA", Path(__file__).parents[3] / "shared")
PUBLIC = Path(DATA) / "other-formats"
INDEX = PUBLIC / "index.tsv"
ROWS = (
    list(csv.DictReader(INDEX.read_text().splitlines(), delimiter="\t")) if INDEX.exists() else []
)


def dense(A):
    return A.to_scipy().toarray()


@pytest.mark.skipif(not ROWS, reason="the public files are absent; set KRYLITH_TEST_DATA")
@pytest.mark.parametrize("row", ROWS or [None], ids=lambda row: row and row["file"])
def test_public_files_give_their_answers(row, read):
    content = (PUBLIC / row["file"]).read_bytes()
    forms = [content, gzip.compress(content)]
    if b"\0" not in content:
        forms.append(content.replace(b"\n", b"\r\n"))
    matrices = [read(form)[0] for form in forms]
    with subprocess.Popen(["cat", PUBLIC / row["file"]], stdout=subprocess.PIPE) as pipe:
        matrices.append(krylith.read_matrix(f"/dev/fd/{pipe.stdout.fileno()}"))
    for A in matrices:
        assert A.shape == (int(row["rows"]), int(row["cols"]))
        x = 1 + np.arange(A.shape[1]) % 7 / 7
        assert np.linalg.norm(A @ x) == pytest.approx(float(row["norm_ax"]), rel=1e-12)


@pytest.mark.parametrize("form", ["csr", "csc", "coo", "bsr", "dia"])
@pytest.mark.parametrize("dtype", ["int16", "float32", "complex128"])
def test_scipys_archives(form, dtype, read):
    A = (S[:, :2] * (1 + 2j) if dtype == "complex128" else S).astype(dtype)
    A = A.tobsr((2, 1)) if form == "bsr" else A.asformat(form)
    for compressed in (True, False):
        assert np.array_equal(dense(read(saved(sp.save_npz, A, compressed))[0]), A.toarray())


@pytest.mark.parametrize("dtype", ["?", "u1", ">i4", "<f4", ">f8", "<c8", ">c16"])
@pytest.mark.parametrize("order", "CF")
def test_numpys_arrays(dtype, order, read):
    A = np.array(np.arange(6).reshape(2, 3) * (1j if "c" in dtype else 1), dtype, order=order)
    for save in (np.save, np.savez):
        assert np.array_equal(read(saved(save, A), krylith.read_vectors), A)


@pytest.mark.parametrize("index", [">i4", ">i8"])
@pytest.mark.parametrize("scalar", [">f4", ">f8", ">c16"])
def test_petscs_systems(index, scalar, read):
    given = (S * (1 - 1j) if "c" in scalar else S).astype(scalar[1:])
    content = petsc_of(given, B, 2 * B, index=index, scalar=scalar)
    A, b, x0 = read(content)
    assert np.array_equal(dense(A), given.toarray())
    assert np.array_equal(b, B) and np.array_equal(x0, 2 * B)
    assert np.array_equal(read(content, krylith.read_vectors), B)
    assert read(petsc_of(given, index=index, scalar=scalar))[1:] == (None, None)


def test_fortrans_cards(read):
    A, b, x0 = read(CARDS)
    assert (dense(A).tolist(), b.tolist(), x0.tolist()) == (
        [[4, -10], [-10, 5]],
        [1.5, -2.5],
        [1, 2],
    )
    assert np.array_equal(dense(read(boeing_of(S))[0]), S.toarray())


def test_amgx_systems_and_a_banner_with_one_sign(read):
    assert read(AMGX.format("AMGX rhs", "2\n3\n"))[1].tolist() == [2, 3]
    _, b, x0 = read(AMGX.format("NVAMG 1 1 rhs solution", "2\n1.5\n2.5\n2\n7\n8\n"))
    assert (b.tolist(), x0.tolist()) == ([1.5, 2.5], [7, 8])
    assert np.array_equal(dense(read(MARKET[1:])[0]), S.toarray())


@pytest.mark.parametrize("compress", [bytes, gzip.compress, bz2.compress, lzma.compress])
def test_an_archive_of_the_collection(compress, read):
    column = saved(scipy.io.mmwrite, B[:, None])
    members = {"m/m_b.mtx": column, "m/m_x.mtx": column, "m/m.txt": b"notes", "m/m.mtx": MARKET}
    A, b, x0 = read(compress(tar_of(members)))
    assert np.array_equal(dense(A), S.toarray()) and np.array_equal(b, B) and x0 is None
    assert np.array_equal(dense(read(compress(MARKET))[0]), S.toarray())


def flipped(content, place):
    return content[:place] + bytes([content[place] ^ 1]) + content[place + 1 :]


def zip_of_zeros():
    file = io.BytesIO()
    with zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        archive.writestr("zeros", bytes(257 << 20))
    return file.getvalue()


STORED = saved(sp.save_npz, S, False)
REFUSED = {
    "MATLAB.*loadmat": lambda: saved(scipy.io.savemat, {"A": S}),
    "HDF5": lambda: b"\x89HDF\r\n\x1a\n" + bytes(100),
    "hypre's IJ": lambda: "0 1 0 1\n0 0 4.0\n1 1 5.0\n",
    "pickle": lambda: pickle.dumps(S),
    "pickled Python objects": lambda: saved(np.save, np.array({}, object)),
    "3 dimensions": lambda: saved(np.save, np.ones((1, 2, 3))),
    "the arrays 'A, c'": lambda: saved(np.savez, A=S.toarray(), c=B),
    "both 'one.mtx' and 'two.mtx'": lambda: tar_of({"one.mtx": MARKET, "two.mtx": MARKET}),
    "no matrix": lambda: tar_of({"notes": b"words"}),
    "unpacks to too much": zip_of_zeros,
    "more than 3 times": lambda: reduce(lambda inner, _: tar_of({"A": inner}), range(4), MARKET),
    "CRC": lambda: flipped(STORED, STORED.index(S.data.tobytes())),
    "incorrect data check": lambda: flipped(gzip.compress(tar_of({"A.mtx": MARKET})), -6),
    "column is 9": lambda: petsc_of(S).replace(b"\0\0\0\x03\x40", b"\0\0\0\x09\x40"),
    "row is 3": lambda: CARDS.replace("122", "132"),
    "sum of elements": lambda: CARDS.replace("RSA", "RSE"),
    "more than a file of this size": lambda: CARDS.replace("        3  ", "999999999  "),
    "separate diagonal": lambda: AMGX.format("AMGX diagonal", ""),
}


@pytest.mark.parametrize("cause", REFUSED)
def test_a_refusal_names_the_file_and_the_cause(cause, read):
    with pytest.raises(ValueError, match=f"/file:.*{cause}"):
        read(REFUSED[cause]())


@pytest.mark.parametrize("name", SAMPLES)
def test_every_cut_is_refused_and_no_damage_does_harm(name, read):
    content = SAMPLES[name]
    # Without its last line end a text is whole, and PETSc's is so without b, or in float.
    values_end = len(petsc_of(S))
    whole = [values_end, values_end - 4 * S.nnz] * (name == "petsc") + [len(content) - 1] * (
        name == "cards"
    )
    for length in sorted(set(range(len(content))) - set(whole)):
        with pytest.raises(ValueError, match="/file:"):
            read(content[:length])
    for place in range(len(content)):
        try:
            read(flipped(content, place), lambda path: krylith._core.read_file(path, False, False))
        except ValueError as error:
            assert "/file:" in str(error)


def run_program(folder, *arguments):
    if "KRYLITH_PROGRAM" not in os.environ:
        pytest.skip("KRYLITH_PROGRAM does not name the program")
    command = [os.environ["KRYLITH_PROGRAM"], *arguments]
    return subprocess.run(command, cwd=folder, capture_output=True, text=True, check=True)


def test_the_program_uses_a_files_b_and_writes_for_numpy(tmp_path):
    (tmp_path / "system").write_bytes(petsc_of(S, B, B))
    done = run_program(tmp_path, "solve", "system", "--out", "x.npy")
    assert "the right-hand side is the one in system" in done.stderr
    assert "the first guess is the one in system" in done.stderr
    x = np.load(tmp_path / "x.npy")
    assert np.allclose(S @ x, B)
    run_program(tmp_path, "multiply", "system", "--x", "x.npy", "--out", "y.npz")
    assert np.allclose(np.load(tmp_path / "y.npz")["arr_0"], B)
    run_program(tmp_path, "info", "system", "--out", "A.npz", "--scalar", "complex-float")
    assert np.array_equal(sp.load_npz(tmp_path / "A.npz").toarray(), S.toarray().astype("c8"))
    run_program(tmp_path, "info", "system", "--out", "A.npy")
    assert np.array_equal(np.load(tmp_path / "A.npy"), S.toarray())
    # 0.1.0 wrote Matrix Market under any name.
    (tmp_path / "old.npy").write_bytes(MARKET)
    assert np.array_equal(dense(krylith.read_matrix(tmp_path / "old.npy")), S.toarray())


def test_the_program_and_python_say_the_same_of_a_matrix(tmp_path):
    A = sp.csr_array(np.array([[1e6, 1, 0, 0], [1, -2, 1, 0], [0, 1, 0, 0], [0, 0, 0, 0]]))
    sp.save_npz(tmp_path / "A.npz", A)
    said, info = (
        json.loads(run_program(tmp_path, "info", "A.npz", "--json").stdout),
        krylith.info(A),
    )
    for name in ("positive_diagonal", "negative_diagonal", "zero_diagonal", "empty_rows"):
        assert said[name] == getattr(info, name) == 1
    assert said["symmetric"] and info.hermitian and not krylith.info(S).hermitian
    assert 5e5 < said["row_scale_spread"] == info.row_scale_spread < 2e6
    assert tuple(said["solve_tries"]) == info.solve_tries
    assert info.solve_tries[0] == krylith.Solver(A).config
    assert krylith.info(sp.kron(sp.block_diag([S] * 8), np.ones((3, 3)), "csr")).block_size == 3
    assert krylith.info(S[:, :2]).hermitian is None


def test_the_page_is_self_contained_and_keeps_a_name_as_text(tmp_path):
    name = "<script>&'.npz"
    line = sp.diags_array([-1.0, 2, -1], offsets=[-1, 0, 1], shape=(40, 40))
    sp.save_npz(tmp_path / name, sp.kronsum(line, line))
    run_program(tmp_path, "solve", name, "--precond", "amg", "--report", "page.html")
    page = (tmp_path / "page.html").read_text()
    assert "<script" not in page and "src=" not in page and "href" not in page
    assert page.count("<svg") == 2
    for part in ("&#60;script&#62;", "7840 entries in 1600 rows", ">Time<", ">Memory<"):
        assert part in page


def test_a_notebook_gets_a_curve_for_each_attempt():
    n = 400
    # Symmetric with a positive diagonal, but indefinite: CG comes first, and fails.
    A = sp.diags_array([1.0, 1, 1], offsets=[-1, 0, 1], shape=(n, n))
    assert f"{n} x {n}, {3 * n - 2} entries" in krylith.matrix(A)._repr_html_()
    b = np.random.default_rng(0).normal(size=n)
    _, report = krylith.solve(A, b, preconditioner="jacobi", history=True, return_report=True)
    assert report.attempts and all(attempt.history for attempt in report.attempts)
    assert json.loads(json.dumps(dataclasses.asdict(report)))["status"] == "converged"
    page = pickle.loads(pickle.dumps(report))._repr_html_()
    assert page.count("<svg") == 1 + len(report.attempts) and ">Memory<" in page
