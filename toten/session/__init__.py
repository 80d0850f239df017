"""Conversations: many turns, each of which is a run."""

from toten.session.compaction import Compaction
from toten.session.queue import Turn
from toten.session.session import Session
from toten.session.transcript import recall

__all__ = ["Compaction", "Session", "Turn", "recall"]
