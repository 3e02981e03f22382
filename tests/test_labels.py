import numpy as np
import pandas as pd
import polars as pl
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import sparse

from kfc_core import as_labels, classes_of, encode_votes
from kfc_core.data import distinct
from kfc_core.data.labels import stack_labels

NAMES = {
    "small": np.array([0, 1, 2]),
    "spaced": np.array([-7, 0, 100]),
    "int8": np.array([-128, -1, 127], dtype=np.int8),
    "wrapping": np.array([250, 256, 300]),
    "huge": np.array([2**53, 2**53 + 1, 2**53 + 2]),
    "uint64": np.array([3, 2**64 - 2, 2**64 - 1], dtype=np.uint64),
    "big-endian": np.array([1, 1000, 70000], dtype=">i4"),
    "bool": np.array([False, True]),
    "float": np.array([-1.0, 0.0, 2.0], dtype=np.float32),
    "text": np.array(["01", "02", "1"]),
    "odd width": np.array(["a", "ash", "øak"]),
    "bytes": np.array([b"a", b"abc", b"b"]),
    "objects": np.array(["a", "b", "c"], dtype=object),
    "many": np.arange(300),
}
# Each size takes another path: few entries, more than the sample, and several blocks.
SIZES = [5, 1500, 100_000]


def draw(n_rows, n_classes):
    """Codes in which the last class occurs once, at the very end."""
    codes = np.random.default_rng(0).integers(n_classes - 1, size=(n_rows, 3))
    codes[-1, -1] = n_classes - 1
    return codes


@pytest.mark.parametrize("n_rows", SIZES)
@pytest.mark.parametrize("kind", NAMES)
def test_arrays_of_any_dtype_and_layout_come_back_unchanged(kind, n_rows):
    names = NAMES[kind]
    truth = draw(n_rows, len(names))
    votes = names[truth]
    for layout in (votes, np.asfortranarray(votes), np.repeat(votes, 2, axis=1)[:, ::2]):
        layout.flags.writeable = False
        codes, classes = encode_votes(layout)
        assert classes.tolist() == names[np.unique(truth)].tolist()
        assert (classes.dtype.kind, classes.itemsize) == (names.dtype.kind, names.itemsize)
        assert (classes[codes] == votes).all()
    assert (encode_votes(votes, names)[0] == truth).all()


def frames(cells, text):
    columns = {f"m{j}": column.tolist() for j, column in enumerate(cells.T)}
    pandas = pd.DataFrame(columns, dtype=object, index=np.arange(len(cells))[::-1])
    typed = pandas.astype("string" if text else "Int64")
    yield from (pandas, typed, typed.astype("category"), typed.astype({"m1": "category"}))
    polars = pl.DataFrame(columns, schema=dict.fromkeys(columns, pl.String if text else pl.Int64))
    yield polars
    if text:
        yield polars.cast(pl.Categorical)
        yield polars.cast({"m0": pl.Enum(["unused", "c", "b", "a"])})


@pytest.mark.parametrize("n_rows", [5, 1500, 17_000])
@pytest.mark.parametrize("missing", [False, True])
@pytest.mark.parametrize("kind", ["objects", "huge"])
def test_frames_give_the_codes_of_the_plain_array(kind, missing, n_rows):
    names, truth = NAMES[kind].tolist(), draw(n_rows, 3)
    if missing:
        truth[1::3, :2] = -1
    cells = np.array([*names, None], dtype=object)[truth]
    for frame in frames(cells, kind == "objects"):
        for votes in (frame, as_labels(frame)):
            codes, classes = encode_votes(votes)
            assert classes.tolist() == names
            assert (codes == truth).all()
        assert frame.shape == truth.shape


def test_categories_in_another_order_per_column():
    one = pd.Categorical(["a", "b"] * 500, categories=["a", "b"])
    frame = pd.DataFrame({"x": one, "y": one.reorder_categories(["b", "a"])})
    assert encode_votes(frame)[0].tolist() == [[0, 0], [1, 1]] * 500


@given(st.lists(st.none() | st.text("ab", min_size=1, max_size=3), min_size=1), st.booleans())
def test_codes_are_positions_in_the_sorted_labels(votes, long):
    votes = votes * (3000 // len(votes) if long else 1)
    known = sorted({vote for vote in votes if vote is not None})
    codes, classes = encode_votes(votes)
    assert classes.tolist() == known
    assert codes.tolist() == [-1 if vote is None else known.index(vote) for vote in votes]


@pytest.mark.parametrize("dtype", ["U", "S", object])
@pytest.mark.parametrize("n_late", [1, 30])
def test_labels_that_first_occur_late_are_found(dtype, n_late):
    votes = np.array(["no", "yes"] * 2000 + [f"l{k}" for k in range(n_late)], dtype=dtype)
    classes, codes = np.unique(votes, return_inverse=True)
    assert [one.tolist() for one in encode_votes(votes)] == [codes.tolist(), classes.tolist()]


def test_equal_text_in_separate_objects_is_one_label():
    votes = np.array([f"label {k % 2}" for k in range(5000)], dtype=object)
    assert encode_votes(votes)[0].tolist() == [0, 1] * 2500
    assert encode_votes(np.tile(votes[:4], 1250))[0].tolist() == [0, 1] * 2500


def test_text_with_equal_checksums_stays_apart():
    first, second = (pd.util.hash_array(np.arange(1, 3)) | np.uint64(1)).tolist()
    words = [[second, 0], [0, first], *([k, k] for k in range(1, 9))]  # too many to compare
    twins = np.array(words, dtype=np.uint64).view("S16").ravel()
    found, seen = distinct.factorize(np.tile(twins, 2000))
    assert len(seen) == 10
    assert (seen[found] == np.tile(twins, 2000)).all()


@pytest.mark.parametrize("missing", [None, np.nan, pd.NA])
def test_a_missing_vote_is_an_abstention_and_changes_no_label(missing):
    assert encode_votes(["a", missing])[0].tolist() == [0, -1]
    assert encode_votes([2**53 + 1, missing])[1].tolist() == [2**53 + 1]


def test_an_empty_vote_is_absent_unless_it_is_a_class():
    votes = [["b", "", "a"]]
    assert encode_votes(votes)[0].tolist() == [[1, -1, 0]]
    assert classes_of(np.array(["a"]), votes).tolist() == ["a", "b"]
    assert encode_votes(votes, np.array(["", "a", "b"]))[0].tolist() == [[2, 0, 1]]


def test_a_whole_float_is_its_class_and_a_fraction_is_named():
    assert encode_votes([[2.0, 0.0]], np.arange(3))[0].tolist() == [[2, 0]]
    with pytest.raises(ValueError, match=r"Unknown label 0\.4"):
        encode_votes([[2.0, 0.4]], np.arange(3))


def test_classes_take_in_labels_that_only_the_votes_hold():
    assert classes_of(np.array(["b"]), np.array([["ash", "b"]])).tolist() == ["ash", "b"]
    classes = classes_of(np.array([1], dtype=np.uint8), np.array([[0.0, np.nan]]))
    assert (classes.tolist(), classes.dtype) == ([0, 1], np.uint8)


@pytest.mark.parametrize("vote", [0.4, "1", 300])
def test_a_vote_that_cannot_be_a_class_is_named(vote):
    with pytest.raises(ValueError, match=f"Unknown label {vote!r}"):
        classes_of(np.array([1], dtype=np.uint8), np.array([[vote]]))


@pytest.mark.parametrize(
    ("votes", "cause"),
    [(["a", 1], "mix text and numbers"), ([1.0, np.inf], "infinite"), ([{}, 1], "one name")],
)
def test_bad_labels_are_refused(votes, cause):
    with pytest.raises(ValueError, match=cause):
        encode_votes(votes)


def test_missing_truth_and_sparse_votes_are_refused():
    with pytest.raises(ValueError, match="row 1"):
        classes_of(as_labels(["a", None]))
    with pytest.raises(TypeError, match="Sparse"):
        as_labels(sparse.eye_array(2))


def test_stacking_does_not_round_integers_beside_floats():
    assert stack_labels([np.array([2**53 + 1]), np.array([1.0])]).tolist() == [[2**53 + 1, 1]]


def test_no_votes_give_no_codes():
    assert encode_votes(np.empty((0, 3), dtype=int), np.arange(2))[0].shape == (0, 3)


@given(
    st.sampled_from([-(2**40), -200, -3, 0, 250]),
    st.lists(st.integers(0, 140), min_size=1, max_size=4),
    st.lists(st.integers(0, 140), max_size=4),
)
def test_long_arrays_of_integers_are_coded_as_by_numpy(start, early, late):
    votes = start + np.concatenate([np.resize(early, 40_000), np.array(late, dtype=int)])
    classes, codes = np.unique(votes, return_inverse=True)
    found = encode_votes(votes)
    assert np.array_equal(found[0], codes) and np.array_equal(found[1], classes)
