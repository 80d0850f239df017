"""Help for a model that is too small to plan a chain of calls, or to judge an answer that it is shown."""
