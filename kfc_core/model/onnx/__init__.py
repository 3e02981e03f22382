"""Write a fitted KFC model as an ONNX graph."""
