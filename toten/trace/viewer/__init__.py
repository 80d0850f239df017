"""A run for people to read: as an outline, a page, a notebook's output, or a whole store served on loopback."""

from toten.trace.viewer.pages import page

__all__ = ["page"]
