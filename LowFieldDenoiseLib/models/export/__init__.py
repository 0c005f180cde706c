"""Writing a network as a model folder."""
