"""Frozen records of a run, to and from JSON. docs/audit.md describes the format."""
