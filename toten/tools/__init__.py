"""Tools, their schemas, and the one gate that every call passes."""
