"""Scoring a network while it trains, and choosing which of its versions to keep."""
