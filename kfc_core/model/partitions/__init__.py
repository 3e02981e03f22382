"""The kinds of partition, a class each: it proposes one, labels rows, and writes its ONNX."""
