"""The table and the page by which a denoised study is checked."""

from .report import closing_message, quality_page, quality_table

__all__ = ["PAGE", "REPORTS", "closing_message"]

PAGE = "quality.html"
REPORTS = {"quality.csv": quality_table, PAGE: quality_page}
