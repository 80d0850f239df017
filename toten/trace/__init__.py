"""The record of a run: its events, the state folded from them, and their stored form."""
