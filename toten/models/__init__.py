"""The `Model` interface, the servers behind it, and structured replies."""
