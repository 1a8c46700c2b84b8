"""The spec: its schema, and YAML read with line numbers."""
