"""One run: its journal, limits, model calls and the threads that it borrows."""
