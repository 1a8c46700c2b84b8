"""Questions put to a finished audit. Nothing here sees the data or the engine."""
