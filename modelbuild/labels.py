"""Terms and coefficients as people type them: the differences in spelling that do not matter."""

import re

_TOKEN = re.compile(r"(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?(?![\w.])|[\w.]+|\*\*|\S")


def tokens(text: str) -> list[str]:
    """With `**` for `^`, backticks for `Q()`, and no `np.`."""
    text = re.sub(r"""\bQ\((['"])(.*?)\1\)""", r"`\2`", re.sub(r"\bnp\.", "", text))
    return _TOKEN.findall(text.replace("^", "**"))


def plain(label: str) -> str:
    """Equal for two spellings of a term or a coefficient, whatever the order of its factors."""
    words = " ".join(token for token in tokens(label) if token != "`")
    return " : ".join(sorted(words.split(" : ")))
