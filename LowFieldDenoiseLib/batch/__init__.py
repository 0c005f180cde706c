"""Whole studies: finding their sessions, the one loop over them, and the record of what it did."""

from .loop import Outcome, Summary
from .tree import is_batch, process_folder

__all__ = ["Outcome", "Summary", "is_batch", "process_folder"]
