"""Running a model: ONNX Runtime on the CPU, PyTorch on a GPU."""
