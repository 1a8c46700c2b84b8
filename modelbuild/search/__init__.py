"""Model search: the permitted moves, the rules that judge them, one loop, and best subset."""
