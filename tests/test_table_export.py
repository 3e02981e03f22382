"""The exported graph reads a table as `TableEncoder` does, or refuses the column by name."""

import numpy as np
import onnx
import onnxruntime
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from kfc_core import KFCClassifier, TableEncoder
from kfc_core.export import to_onnx
from kfc_core.model.onnx.graph import Graph
from kfc_core.model.onnx.table import encoded, port

AMOUNTS = [k * 137.25 for k in range(-5, 20)]
SIZES = pd.CategoricalDtype(["S", "M", "L", "XL"], ordered=True)
EUROPEAN = str.maketrans(",.", ".,")


def session_of(model):
    onnx.checker.check_model(model, full_check=True)
    return onnxruntime.InferenceSession(model.SerializeToString())


def exported(values):
    encoder = TableEncoder("codes").fit(pd.DataFrame({"c": values}), warn=False)
    (column,), g = encoder.columns_, Graph.avoiding(["c"])
    output = encoded(g, {"c": column}), np.float64, ["rows", len(encoder.sources_)]
    return encoder, session_of(g.model([port("c", column)], [output]))


@pytest.mark.parametrize(
    ("fitted", "new"),
    [
        (["AA", "Aa", "aa", "unknown"] * 2, ["aA", " Aa ", "UNKNOWN", "bb", ""]),
        (pd.Series(["S", "L", "M", None] * 2, dtype=SIZES), ["XL", "s", "XXL", ""]),
        (pd.Categorical([0.1, 1 / 3, 2] * 2), ["0.100", "0.33333334", "2.0", "0.2"]),
        (pd.Categorical(np.float32([0.1, 1 / 3] * 2)), ["0.1", str(1 / 3)]),
        ([f"{k:,}" for k in AMOUNTS] + ["<5"] * 2, ["1 200", "−3", ".5", "5.", "1E3", "<6", "N/A"]),
        ([f"{k} kg" for k in AMOUNTS] + ["none"] * 2, ["3KG", "3", "1,200.5 Kg", "3 lb", "true"]),
        ([f"${k:,}" for k in AMOUNTS] + ["free"] * 2 + ["ask"], ["-$5", "$ 7", "soon", "5 €"]),
        ([f"{k:,} €".translate(EUROPEAN) for k in AMOUNTS] + ["gratis"] * 2, ["1.200", "0,5 €"]),
        ([*map(str, AMOUNTS), *[f"{k} - 99" for k in range(12)] * 2], ["50 - 60", ""]),
    ],
)
def test_the_graph_reads_what_the_encoder_reads(fitted, new):
    encoder, session = exported(fitted)
    words = [*pd.Series(fitted).dropna().astype(str), *new]
    for batch in (words, *([word] for word in new)):
        (table,) = session.run(None, {"c": np.array(batch, object)[:, None]})
        assert_allclose(table, encoder.transform(pd.DataFrame({"c": batch})), err_msg=str(batch))


@pytest.mark.parametrize("form", ["2020-01-{:02}", "{}:30", "{} m²"])
def test_what_only_python_reads_is_refused_by_name(form):
    with pytest.raises(ValueError, match=r"column 'c'.*dtype"):
        exported([form.format(k) for k in range(1, 21)] + ["never"] * 2)


def test_zero_rows():
    X = pd.DataFrame({"x": np.arange(60.0), "c": ["a", "b", "c"] * 20})
    session = session_of(to_onnx(KFCClassifier(max_rungs=3).fit(X, X["c"])))
    feed = {"x": np.empty((0, 1)), "c": np.empty((0, 1), object)}
    assert [answer.shape for answer in session.run(None, feed)] == [(0,), (0, 3)]
