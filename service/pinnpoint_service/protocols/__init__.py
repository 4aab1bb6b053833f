"""Other tools' protocols. Each offers `router`, `INTERFACE`, `owns`, `predicts` and `error_response`."""
