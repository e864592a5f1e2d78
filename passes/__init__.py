"""Analyses and rewrites of a module."""
