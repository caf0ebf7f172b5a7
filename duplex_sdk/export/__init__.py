"""From a policy to a verified ONNX file and its manifest."""
