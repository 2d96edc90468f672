"""Intervals and paired tests over per-document statistics."""
