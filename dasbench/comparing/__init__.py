"""Paired comparisons, leaderboards and the regression gate."""
