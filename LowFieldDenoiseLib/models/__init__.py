"""Trained models: their description, networks, export and back ends."""
