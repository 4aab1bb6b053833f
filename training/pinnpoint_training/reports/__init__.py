"""Reports and plots that a person can open."""
