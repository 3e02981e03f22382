"""Exported models in onnxruntime, beside ``predict``, on the twenty frames.

Rows agree if every probability is within 1e-5 and the label is the same, or if the prediction is
within a relative 1e-5. One row is timed as the mean over 50 different test rows, each ready in the
form that its side takes: a frame of one row, or a dict of arrays. Both sides have one thread.
"""

import numpy as np
import onnxruntime
import pandas as pd
from common.frames import FRAMES, load
from common.harness import report, timed

from kfc_core import KFCClassifier, KFCRegressor
from kfc_core.export import to_onnx

TOLERANCE, TIMED_ROWS = 1e-5, 50


def inputs(session, model, X):
    """Return a frame as the graph takes it."""
    feed = {}
    for port, encoding in zip(session.get_inputs(), model.encoder_.columns_, strict=True):
        column = X[port.name]
        if port.type == "tensor(string)":
            column = column.astype(object).fillna("").astype(str).astype(object)
        elif encoding["kind"] == "date":
            column = (
                pd.to_datetime(column, utc=True) - pd.Timestamp(0, tz="UTC")
            ).dt.total_seconds()
        else:
            column = column.astype(float)
        feed[port.name] = column.to_numpy()[:, None]
    return feed


def measure(frame):
    X_train, X, y_train, _ = load(frame)
    model = (KFCClassifier if frame.classify else KFCRegressor)(random_state=0)
    file = to_onnx(model.fit(X_train, y_train)).SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(file, options)
    feed = inputs(session, model, X)
    all_onnx, answers = timed(lambda: session.run(None, feed), 0.1)
    all_kfc, expected = timed(lambda: model.predict(X), 0.1)
    if frame.classify:
        close = np.abs(answers[1] - model.predict_proba(X)).max(axis=1) <= TOLERANCE
        agree = close & (answers[0] == expected)
    else:
        agree = np.isclose(answers[0], expected, rtol=TOLERANCE, atol=0)
    rows = [X.iloc[[row]] for row in range(TIMED_ROWS)]
    feeds = [{name: one[[row]] for name, one in feed.items()} for row in range(TIMED_ROWS)]
    one_onnx = timed(lambda: [session.run(None, one) for one in feeds], 0.2)[0]
    one_kfc = timed(lambda: [model.predict(one) for one in rows], 0.2)[0]
    return {
        "frame": frame.name,
        "test rows": len(X),
        "rows that differ": int((~agree).sum()),
        "one row, µs": round(1e6 * one_onnx / TIMED_ROWS),
        "times faster than predict": round(one_kfc / one_onnx, 1),
        "all rows, times faster": round(all_kfc / all_onnx, 2),
        "file, kB": round(len(file) / 1e3),
    }


if __name__ == "__main__":
    report("export", map(measure, FRAMES))
