"""Typed settings, and reading them from YAML."""
