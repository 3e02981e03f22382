"""The graph that a kind of partition gets: it also knows trees and planes."""

from collections.abc import Callable, Iterator, Sequence
from typing import Any

import numpy as np

from kfc_core.arrays import Array
from kfc_core.model.onnx.graph import Graph


def alike(sizes: Any) -> Iterator[Array]:
    """Yield the places of sizes within a factor of two: padded to one size, they share nodes."""
    classes = np.ceil(np.log2(np.maximum(sizes, 1)))
    return (np.flatnonzero(classes == size_class) for size_class in np.unique(classes))


def stacked(arrays: Sequence[Array], fill: float = 0) -> Array:
    """Stack arrays, padded at the end of each axis to the largest."""
    shape = np.max([array.shape for array in arrays], axis=0)
    result = np.full((len(arrays), *shape), fill, dtype=arrays[0].dtype)
    for place, array in zip(result, arrays, strict=True):
        place[tuple(map(slice, array.shape))] = array
    return result


class LabelGraph(Graph):
    """Each method takes many partitions, and returns their labels: int64, (rows, partitions)."""

    def leaves(self, x: str, trees: Sequence[tuple[Array, Array, Array]]) -> str:
        """Return each row's leaf in trees over the columns of ``x``, which is float32.

        A tree is its cuts' columns, thresholds and children, (cuts, 2). A row starts at cut 0, and
        goes to the second child if it is above the threshold. Leaf k is written as ~k.
        """
        nodes, leaves = [], []
        for index, (columns, thresholds, children) in enumerate(trees):
            # The operator numbers cuts and leaves together, so the leaves follow the cuts.
            n_cuts = len(children)
            labels = np.arange(n_cuts + 1)
            children = np.where(children < 0, n_cuts + ~children, children)
            cuts = np.column_stack([np.ones(n_cuts), columns, thresholds, children])
            cuts = np.pad(cuts, ((0, len(labels)), (0, 0)))
            nodes.append(np.column_stack([np.full(len(cuts), index), np.arange(len(cuts)), cuts]))
            leaves.append(np.column_stack([np.full(len(labels), index), n_cuts + labels, labels]))
        tree, node, is_cut, column, threshold, below, above = np.vstack(nodes).T
        leaf_tree, leaf_node, label = np.vstack(leaves).T
        numbers = {
            "nodes_treeids": tree,
            "nodes_nodeids": node,
            "nodes_featureids": column,
            "nodes_truenodeids": below,
            "nodes_falsenodeids": above,
            "target_treeids": leaf_tree,
            "target_nodeids": leaf_node,
            "target_ids": leaf_tree,  # each tree has an output of its own: its leaf's number
        }
        found = self(
            "TreeEnsembleRegressor",
            x,
            domain="ai.onnx.ml",
            n_targets=len(trees),
            nodes_modes=np.where(is_cut, "BRANCH_LEQ", "LEAF").tolist(),
            nodes_values=threshold.tolist(),
            target_weights=label.astype(float).tolist(),
            **{name: values.astype(int).tolist() for name, values in numbers.items()},
        )
        return self.cast(found, np.int64)

    def highest(self, x: str, columns: Sequence[Array], planes: Sequence[Array]) -> str:
        """Return each partition's highest plane, (planes, columns + 1); the first on a tie."""

        def argmax(heights: str, group: Array, n_planes: int) -> str:
            return self("Transpose", self("ArgMax", heights, axis=2, keepdims=0))

        return self._by_planes(x, columns, planes, argmax)

    def sides(
        self, x: str, columns: Sequence[Array], planes: Sequence[Array], children: Sequence[Array]
    ) -> str:
        """Return each row's leaf in trees whose cuts ask whether a plane's height is above 0."""

        def descend(heights: str, group: Array, n_planes: int) -> str:
            trees = []
            for position, index in enumerate(group):
                cuts = position * n_planes + np.arange(len(children[index]))
                trees.append((cuts, np.zeros(len(cuts)), children[index]))
            return self.leaves(self("Flatten", self("Transpose", heights, perm=[1, 0, 2])), trees)

        return self._by_planes(x, columns, planes, descend)

    def _by_planes(
        self, x: str, columns: Sequence[Array], planes: Sequence[Array], label: Callable[..., str]
    ) -> str:
        """Label groups of partitions from their planes' heights, (partitions, rows, planes)."""
        x = self.join([x, self.cast(self.filled(x, 1.0), planes[0].dtype)])
        groups, parts = list(alike([max(len(stack), 4) ** 0.5 for stack in planes])), []
        for group in groups:
            # A plane that pads a partition repeats an earlier one, and so is never the highest.
            n_planes = max(1, *(len(planes[index]) for index in group))
            padded = [np.resize(planes[i], (n_planes, planes[i].shape[1])).T for i in group]
            points = self.take(x, stacked([np.append(columns[i].astype(int), -1) for i in group]))
            if planes[0].dtype == np.float32:
                heights = self("MatMul", self("Transpose", points, perm=[1, 0, 2]), stacked(padded))
            else:  # older runtimes fuse those two into an operator that takes no doubles
                heights = self("Einsum", points, stacked(padded), equation="npc,pck->pnk")
            parts.append(label(heights, group, n_planes))
        return self.take(self.join(parts), np.concatenate(groups).argsort())
