"""Images to bytes and back, on arrays and ONNX Runtime."""
