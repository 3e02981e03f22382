from .model import to_onnx as to_onnx
