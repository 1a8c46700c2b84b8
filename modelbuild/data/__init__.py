"""From files and frames to typed columns, and the sample of rows that a run uses."""
