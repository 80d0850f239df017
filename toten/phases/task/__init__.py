"""Open steps: `task(...)`, in which a model calls tools, or writes code that does, until it has a result."""
