"""HTML reports that stand alone: one file, with no script and nothing to fetch."""

from softsense_trainer.report.comparison import comparison_report
from softsense_trainer.report.page import write_report
from softsense_trainer.report.training import training_report

__all__ = ["comparison_report", "training_report", "write_report"]
