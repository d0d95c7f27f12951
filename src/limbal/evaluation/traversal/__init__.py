"""The traversal paper's study: edits with and without the identity loss, judged by the learned matcher."""

from limbal.evaluation.traversal.plan import Plan
from limbal.evaluation.traversal.report import study
from limbal.evaluation.traversal.sources import Sources

__all__ = ["Plan", "Sources", "study"]
