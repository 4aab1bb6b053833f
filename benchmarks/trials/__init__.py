"""Breaks the service in the ways that a deployment does, and holds it to its promises."""
