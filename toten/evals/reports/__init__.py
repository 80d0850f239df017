"""A batch's results for spreadsheets, CI and browsers."""
