"""The `toten` command."""
