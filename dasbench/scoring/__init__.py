"""From outputs to per-document statistics to scores."""
