"""Least squares on QR triangles. Arrays only: nothing here knows a term or a file."""
