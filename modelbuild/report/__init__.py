"""An audit as HTML, Markdown and JUnit XML. Nothing here sees the data or the engine."""
