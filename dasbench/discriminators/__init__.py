"""Discriminators, their training and their checkpoints."""
