"""The levels of a category column: one for each group, however it was typed."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass

from modelbuild.data.cells import tidy
from modelbuild.errors import ModelbuildError
from modelbuild.phrases import listing

_NUMBER = re.compile(r"-?\d+(\.\d+)?(e[-+]?\d+)?")
_SLIPS = re.compile(r"(?<=[^\W\d]) | (?=[^\W\d])|(?<=[^\W\d])\.$")
_TRUTHS = {
    "yes": "true yes y 1 ja j sann sant wahr".split(),
    "no": "false no n 0 nei nej nein usann falskt falsch".split(),
}


@dataclass(frozen=True)
class Levels:
    names: tuple[str, ...]
    codes: dict[str, int]  # by spelling in the file; a missing value has none
    merged: list[str]  # which spellings became one level


def in_order(names: Iterable[str]) -> list[str]:
    """Sorted by value if all are numbers, and otherwise by code point, as in R's C locale."""
    names = sorted(names)
    return sorted(names, key=float) if all(map(_NUMBER.fullmatch, names)) else names


def _typed_alike(text: str) -> str:
    """Without full-width letters, spaces beside a letter, or a full stop after a word."""
    if not text.isascii():
        text = re.sub("[\uff01-\uff5e]", lambda wide: unicodedata.normalize("NFKC", wide[0]), text)
    return _SLIPS.sub("", text)


def level_key(text: str) -> str:
    """The same for all ways to type one level."""
    return _typed_alike(text).casefold()


def settle_levels(
    column: str,
    tally: Mapping[str, int],
    missing: frozenset[str],
    own_order: bool,
    case: str | None,
) -> Levels:
    spelling = {raw: re.sub(r"^(-?\d+)\.0$", r"\1", tidy(raw)) for raw in tally}
    groups: defaultdict[str, Counter[str]] = defaultdict(Counter)
    for raw, text in spelling.items():
        if text and text.casefold() not in missing:
            groups[text if case == "keep" else level_key(text)][text] += tally[raw]
    yes_no = case != "keep" and _is_yes_no(groups.keys())
    if yes_no:
        sides = {
            side: [groups.pop(word) for word in words if word in groups]
            for side, words in _TRUTHS.items()
        }
        groups.update({side: sum(found, Counter()) for side, found in sides.items()})
    name_of: dict[str, str] = {}
    merged = []
    for variants in groups.values():
        name = min((-times, text) for text, times in variants.items())[1]
        if len(variants) > 1:
            quoted = listing(f"'{text}'" for text in sorted(variants))
            if case != "merge" and not yes_no and _case_may_matter(name, variants, groups):
                raise ModelbuildError(
                    f"in column '{column}', the levels {quoted} differ only in letter case",
                    "Under data, set 'case: merge' if they are one group, or 'case: keep'.",
                )
            merged.append(f"{quoted} are read as '{name}'")
        name_of |= dict.fromkeys(variants, name)
    names = list(dict.fromkeys(name_of.values()))
    index = {name: code for code, name in enumerate(names if own_order else in_order(names))}
    codes = {raw: index[name_of[text]] for raw, text in spelling.items() if text in name_of}
    return Levels(tuple(index), codes, merged)


def _is_yes_no(keys: Set[str]) -> bool:
    """Only words for yes and for no, such as TRUE beside 1, or Ja beside J."""
    both = all(keys & set(words) for words in _TRUTHS.values())
    return (
        both
        and keys <= {*_TRUTHS["yes"], *_TRUTHS["no"]}
        and len(keys) > 2
        and max(map(len, keys)) > 1
    )


def _case_may_matter(usual: str, variants: Iterable[str], groups: Iterable[str]) -> bool:
    """North, north and NORTH are typing; Aa and AA, or mW and MW, may be different things."""
    spellings = set(map(_typed_alike, variants))
    cases = {usual, usual.lower(), usual.upper(), usual.title(), usual.capitalize()}
    typed = spellings.issubset(map(_typed_alike, cases))
    return (
        len(spellings) > 1
        and len(usual) <= 4
        and (not typed or all(len(key) <= 2 for key in groups))
    )
