"""Plug-in contracts, their settings, and the registry that finds them."""
