"""OpenAI's two protocols as they travel: requests written, replies read, and the connection."""
