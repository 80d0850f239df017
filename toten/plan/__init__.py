"""The plan language: parse, check, evaluate. Given a way to call, it does no I/O."""
