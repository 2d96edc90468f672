"""Generators: transformers' weights behind one cached, batched forward pass."""
