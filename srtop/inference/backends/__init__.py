"""The runtimes that execute a network: ONNX Runtime and torch."""
