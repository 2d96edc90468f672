"""Runs: decoding a task into a folder, resumably."""
