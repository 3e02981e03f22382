"""A KFC model as one ONNX graph."""

import inspect
from typing import Any

import numpy as np
from scipy.special import expit
from sklearn.utils.validation import check_is_fitted

from kfc_core.arrays import Array
from kfc_core.combining.builtin import MeanCombiner, SoftVoteCombiner
from kfc_core.combining.cstep import CStep
from kfc_core.combining.predictions import check_member_weights
from kfc_core.model.base import BaseKFC
from kfc_core.model.fstep import FStep
from kfc_core.model.kstep import KStep
from kfc_core.model.local_models.rungs import RungTable
from kfc_core.model.losses import BaseLoss
from kfc_core.model.onnx.graph import Graph, Port, onnx, text
from kfc_core.model.onnx.labels import LabelGraph
from kfc_core.model.onnx.scores import member_scores
from kfc_core.model.onnx.table import encoded, port

#: Rows scored at once, so that the runtime never holds all rows times all rungs.
_BLOCK_ROWS = 64
#: The inverse links that are recognised, by operator, with the largest score to try them on.
_LINKS: dict[str, Any] = {
    "Identity": (np.positive, 1e30),
    "Exp": (np.exp, 30),
    "Sigmoid": (expit, 30),
}


def to_onnx(model: Any) -> onnx.ModelProto:
    """Return a fitted KFC model as an ONNX graph, which takes the raw columns.

    The graph has one input for each column, named after it (x0, x1, ... for an array), of shape
    (rows, 1). A category is text, with ``""`` for a missing value. A number is a double, with NaN
    for a missing value. So is a date, in seconds since 1970 (UTC, if it had a time zone), and a
    duration, in seconds. A column of numbers that also held words, such as ``"<20"``, is text.

    A regressor's output is ``prediction``, of shape (rows,). A classifier's are ``label``, (rows,),
    and ``probabilities``, (rows, classes), in the order of ``classes_``. An output gets an
    underscore at its end if a column has its name.

    Parameters
    ----------
    model : KFCClassifier or KFCRegressor
        With any ``loss``, ``divergences``, ``n_clusters``, ``class_weight`` and ``monotonic_cst``,
        and with the default steps and combiner, which may have ``weights``.

    Returns
    -------
    onnx.ModelProto
        Standard operators alone, of opset 20 and ai.onnx.ml 4. ``onnx.save`` writes it to a file.

    Raises
    ------
    ValueError
        If a part of the model cannot be written. The message names it.

    Examples
    --------
    >>> import onnxruntime
    >>> from sklearn.datasets import load_iris
    >>> from kfc_core import KFCClassifier
    >>> from kfc_core.export import to_onnx
    >>> X, y = load_iris(return_X_y=True, as_frame=True)
    >>> graph = to_onnx(KFCClassifier(random_state=0).fit(X, y))
    >>> session = onnxruntime.InferenceSession(graph.SerializeToString())
    >>> session.run(["label"], {name: X[[name]].to_numpy()[::50] for name in X})[0].tolist()
    [0, 1, 2]
    """
    _check_exportable(model)
    columns = dict(
        zip(map(str, model.encoder_.input_names()), model.encoder_.columns_, strict=True)
    )
    if len(columns) < model.n_features_in_ or "" in columns:
        raise ValueError("to_onnx names each input after its column: give each a name of its own.")
    g = LabelGraph.avoiding(columns)
    answers = _in_blocks(g, encoded(g, columns), model)
    outputs: list[Port] = []

    def output(name: str, value: str, dtype: Any, *shape: int) -> None:
        while name in columns:
            name += "_"
        g.node("Identity", [value], [name])
        outputs.append((name, dtype, ["rows", *shape]))

    if hasattr(model, "classes_"):
        classes = _classes(model.classes_)
        label = g("Gather", classes, g("ArgMax", answers, axis=1, keepdims=0))
        output("label", label, classes.dtype)
        output("probabilities", answers, np.float64, len(classes))
    else:
        output("prediction", g("Squeeze", answers, [1]), np.float64)
    return g.model([port(name, column) for name, column in columns.items()], outputs)


def _check_exportable(model: Any) -> None:
    def refuse(part: str, remedy: str) -> None:
        raise ValueError(f"to_onnx cannot write {part}. {remedy}")

    if not isinstance(model, BaseKFC) or type(model).predict is not BaseKFC.predict:
        refuse(type(model).__name__, "It takes a KFCClassifier or a KFCRegressor.")
    check_is_fitted(model, "member_names_")
    for name, kind in {"kstep": KStep, "fstep": FStep, "cstep": CStep}.items():
        if not _predicts_as(step := getattr(model, f"{name}_"), kind):
            refuse(f"the {name} {type(step).__name__}", f"It must predict as {kind.__name__} does.")
    kstep, fstep, cstep = model.kstep_, model.fstep_, model.cstep_
    if type(cstep.strategy_) not in (MeanCombiner, SoftVoteCombiner):
        refuse(f"the combiner {cstep.combiner!r}", "Use 'mean' or 'soft_vote'.")
    given = {
        f"local_model={fstep.local_model!r}": not isinstance(fstep.fitted_, RungTable),
        "pooling=False": not fstep.pooling,
        f"scaling={kstep.scaling!r}": kstep.scaling != "learned",
    }
    for part in filter(given.get, given):
        refuse(f"a model with {part}", "Leave that parameter at its default.")
    if model.encoder_.categories != "codes":
        refuse(
            "a model whose members did not grow rung by rung", "Fit it again, with growing steps."
        )
    if model.encoder_.columns_ is None:
        refuse("a model of a sparse matrix", "Fit it on an array or a frame.")


def _predicts_as(step: Any, kind: type) -> bool:
    """Whether a step predicts with this class's own methods, inherited or forwarded."""
    return all(
        getattr(getattr(step, name), "__func__", None) is inspect.unwrap(getattr(kind, name))
        for name in ("predict", "predict_proba")
        if hasattr(step, name) and hasattr(kind, name)
    )


def _classes(classes: Array) -> Array:
    labels = np.array(classes.tolist()) if classes.dtype == object else classes
    if all(isinstance(label, str) for label in classes):
        return text(labels.tolist())
    if labels.dtype.kind not in "iufb":
        raise ValueError(f"to_onnx cannot write the labels {classes}. Use text or numbers.")
    return labels


def _in_blocks(g: Graph, X: str, model: Any) -> str:
    """Return the answers, (rows, classes or 1). The last block is filled up with the last row."""
    n_rows = g("Squeeze", g("Shape", X, end=1))
    first_rows, last = g("Range", 0, g("Min", n_rows, _BLOCK_ROWS), 1), g("Sub", n_rows, 1)
    body, index, go_on = g.inner(), g.name(), g.name()
    rows = body("Min", body("Add", first_rows, body("Mul", index, _BLOCK_ROWS)), last)
    answers = _answers(body, body("Gather", X, rows), model)
    block = body.proto(
        [(index, np.int64, []), (go_on, bool, [])],
        [(body("Identity", go_on), bool, []), (answers, np.float64, [None, None])],
    )
    n_blocks = g("Div", g("Add", last, _BLOCK_ROWS), _BLOCK_ROWS)
    answers = g("Flatten", g("Loop", n_blocks, "", body=block), axis=2)
    return g("Slice", answers, [0], g("Shape", X, end=1))


def _answers(g: Graph, X: str, model: Any) -> str:
    fitted = model.fstep_.fitted_
    scores, target = member_scores(g, X, model.kstep_.partitions_, fitted), fitted.target
    if target.classes is None:
        link = _inverse_link(g, scores, target.loss)
        members = g("Clip", link, *map(float, target.bounds))
    else:
        if len(target.classes) == 2:
            scores = g("Mul", scores, [0.0, 1.0])
        members = g("Softmax", scores, axis=2)
    weights = check_member_weights(model.cstep_.strategy_.weights, len(fitted.members))
    return g("MatMul", weights.astype(float), members)


def _inverse_link(g: Graph, scores: str, loss: BaseLoss) -> str:
    """Recognise a loss's inverse link by its values."""
    for operator, (function, largest) in _LINKS.items():
        probes = np.geomspace(1e-6, largest, 200) * np.array([[-1], [1]])
        with np.errstate(all="ignore"):
            if np.allclose(loss.inverse_link(probes[None]), function(probes), rtol=1e-9, atol=0):
                return g(operator, scores)
    raise ValueError(
        f"to_onnx cannot write the loss {type(loss).__name__}: its inverse_link is not the "
        "identity, the exponential or the logistic function."
    )
