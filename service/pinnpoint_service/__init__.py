"""The HTTP service: routes, wire formats, the timing log and the explorer."""
