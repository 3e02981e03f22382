"""Write an ONNX graph as a series of calls, with numpy arrays for constants."""

import itertools
from collections.abc import Collection, Iterator, Sequence
from typing import Any, Self

import numpy as np

try:
    import onnx
except ImportError as error:
    raise ImportError("to_onnx needs onnx (kfc-core's 'onnx' extra): pip install onnx") from error

#: Version 20 brought the operators on text.
_OPSETS, _IR_VERSION = {"": 20, "ai.onnx.ml": 4}, 9

#: A value's name, dtype and shape. Text has the dtype ``object``.
Port = tuple[str, Any, Sequence[int | str | None] | None]


def text(words: Any) -> Any:
    """Return a constant of text. A bare ``str`` is the name of a value."""
    return np.array(words, dtype=object)


class Graph:
    """Nodes and constants. ``graph("Add", x, 1.0)`` adds a node, and returns its output's name."""

    def __init__(self, names: Iterator[str]) -> None:
        self._names = names
        self._nodes: list[onnx.NodeProto] = []
        self._constants: list[onnx.TensorProto] = []
        self._column = ""  # the name of the shape (rows, 1), once it is needed

    @classmethod
    def avoiding(cls, taken: Collection[str]) -> Self:
        """Return a graph that gives none of its values one of these names."""
        return cls(name for name in map("v{}".format, itertools.count()) if name not in taken)

    def inner(self) -> Self:
        """Return a graph for the body of a loop or a branch, which can read this one's values."""
        return type(self)(self._names)

    def name(self) -> str:
        """Return an unused name."""
        return next(self._names)

    def node(self, operator: str, inputs: Sequence[Any], outputs: list[str], **more: Any) -> None:
        """Add a node with these outputs. An input that is no name becomes a constant."""
        names = [given if isinstance(given, str) else self._constant(given) for given in inputs]
        self._nodes.append(onnx.helper.make_node(operator, names, outputs, **more))

    def __call__(self, operator: str, *inputs: Any, **attributes: Any) -> str:
        self.node(operator, inputs, [output := self.name()], **attributes)
        return output

    def _constant(self, value: Any) -> str:
        self._constants.append(onnx.numpy_helper.from_array(np.asarray(value), self.name()))
        return self._constants[-1].name

    def cast(self, x: Any, dtype: Any) -> str:
        return self("Cast", x, to=onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)))

    def take(self, x: str, columns: Any) -> str:
        """Return ``x[:, columns]``.

        For single numbers, onnxruntime's GatherElements is eight times as fast as its Gather.
        """
        columns = np.asarray(columns, dtype=np.int64)
        taken = self("GatherElements", x, self._per_row(columns.ravel(), x), axis=1)
        return taken if columns.ndim == 1 else self("Reshape", taken, [0, *columns.shape])

    def entries(self, table: Any, places: str) -> str:
        """Return ``table[places]`` for a flat table."""
        taken = self("GatherElements", table, self("Reshape", places, [-1]))
        return self("Reshape", taken, self("Shape", places))

    def _per_row(self, row: Any, like: str) -> str:
        """Repeat a row for each of ``like``. All of one graph's tables have equally many rows."""
        self._column = self._column or self("Concat", self("Shape", like, end=1), [1], axis=0)
        return self("Expand", np.asarray(row)[None], self._column)

    def join(self, parts: Sequence[str]) -> str:
        """Put values side by side."""
        return parts[0] if len(parts) == 1 else self("Concat", *parts, axis=1)

    def clip(self, x: str, low: Any, high: Any) -> str:
        return self("Min", self("Max", x, low), high)

    def sum(self, x: str, axis: int) -> str:
        return self("ReduceSum", x, [axis], keepdims=0)

    def filled(self, like: str, value: float) -> str:
        """Return a column of one value, (rows, 1), with the rows of ``like``."""
        return self._per_row([value], like)

    def look_up(self, words: str, codes: dict[str, int], default: int) -> str:
        """Return each word's code."""
        table = {"keys_strings": list(codes), "values_int64s": list(codes.values())}
        return self("LabelEncoder", words, domain="ai.onnx.ml", default_int64=default, **table)

    def unless(self, wrong: str, x: str, message: str) -> str:
        """Return ``x``, but stop the run if any entry is ``wrong``.

        ONNX has no assertion. An index out of range is an error, which quotes its node's name.
        """
        return self("Add", x, self("Gather", [0.0], self.cast(wrong, np.int64), name=message))

    def proto(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> onnx.GraphProto:
        """Return the finished graph."""
        given, returned = (
            [
                onnx.helper.make_tensor_value_info(
                    name, onnx.helper.np_dtype_to_tensor_dtype(np.dtype(dtype)), shape
                )
                for name, dtype, shape in ports
            ]
            for ports in (inputs, outputs)
        )
        return onnx.helper.make_graph(self._nodes, "kfc", given, returned, self._constants)

    def model(self, inputs: Sequence[Port], outputs: Sequence[Port]) -> onnx.ModelProto:
        """Return the finished graph as a model, which answers zero rows without running it."""
        whole, nothing = self.inner(), self.inner()
        # A branch may not use the names of the model's outputs.
        renamed = {name: self.name() for name, _, _ in outputs}
        for node in self._nodes:
            for names in (node.input, node.output):
                names[:] = [renamed.get(name, name) for name in names]
        answers, blanks = [], []
        for name, dtype, shape in outputs:
            blank = np.empty([size if isinstance(size, int) else 0 for size in shape or ()], dtype)
            blanks.append((nothing("Identity", blank), dtype, None))
            answers.append((renamed[name], dtype, None))
        branches = {
            "then_branch": self.proto([], answers),
            "else_branch": nothing.proto([], blanks),
        }
        whole.node("If", [whole.cast(whole("Size", inputs[0][0]), bool)], [*renamed], **branches)
        return onnx.helper.make_model(
            whole.proto(inputs, outputs),
            opset_imports=[onnx.helper.make_opsetid(*opset) for opset in _OPSETS.items()],
            ir_version=_IR_VERSION,
            producer_name="kfc-core",
        )
