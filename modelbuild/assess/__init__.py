"""A chosen model under examination: inference, diagnostics, validation and prediction."""
