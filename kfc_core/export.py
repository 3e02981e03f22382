"""Write a fitted model for other runtimes. This needs onnx: the ``onnx`` extra."""

from kfc_core.model.onnx.model import to_onnx

__all__ = ["to_onnx"]
