"""From a trained network to a model's files: ONNX export, quantization and calibration."""
