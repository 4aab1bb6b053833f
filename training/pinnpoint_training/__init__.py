"""Offline training: recipes, optimisers, validation and reports."""
