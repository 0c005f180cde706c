"""The training loop, with its checkpoints, validation and pictures."""

CHECKPOINT_FILE = "checkpoint.safetensors"
