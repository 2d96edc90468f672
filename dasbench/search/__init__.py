"""The batched search that every decoder drives."""
