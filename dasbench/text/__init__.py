"""Tokens and sentences, as the metrics define them."""
