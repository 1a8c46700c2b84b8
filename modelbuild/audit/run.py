"""The whole of a run."""

from typing import Literal

from modelbuild.audit.base import Coefficient, CrossValidation, Fit, Number, Record
from modelbuild.audit.final import Final, Refit
from modelbuild.audit.trail import Search

FORMAT = 1


class File(Record, frozen=True):
    name: str
    sha256: str


class SpecFile(File, frozen=True):
    text: str


class Column(Record, frozen=True):
    name: str
    kind: str
    levels: int | None
    missing: int  # among the rows that no decision dropped
    alone: int  # rows lost to this column and no other
    remarks: list[str]


class Data(Record, frozen=True):
    files: list[File]
    how: dict[str, str]
    columns: list[Column]
    passed_over: dict[str, str]  # by `.`, with the reason


class Rows(Record, frozen=True):
    read: int
    used: int
    incomplete: int
    dropped: int  # by decisions
    zero_weight: int
    held_out: int

    @property
    def lost(self) -> int:
        return self.read - self.used - self.held_out


class Candidate(Record, frozen=True):
    term: str
    columns: list[str]
    excluded: str | None  # the reason


class Formula(Fit, frozen=True):
    name: str
    place: int  # by adjusted R², among formulas with the same response and centring
    common_aic: Number  # with the Jacobian, on the scale of the data's own column
    cv: CrossValidation | None = None


class Comparison(Record, frozen=True):
    small: str
    large: str
    df: int
    df_resid: int
    f: Number
    p: Number


class Move(Record, frozen=True):
    """A coefficient that differs between two models."""

    name: str
    old: Number
    new: Number
    flipped: bool


class Difference(Record, frozen=True):
    """From an old model to a new one."""

    added: list[str]
    removed: list[str]
    moved: list[Move]
    relearned: list[str]  # transforms whose centres, scales or knots moved
    adj_r2: tuple[Number, Number]
    rows: tuple[int, int]
    response: tuple[str, str] | None  # if it changed
    weights: tuple[str | None, str | None] | None

    @property
    def changed(self) -> bool:
        parts = (self.added, self.removed, self.moved, self.relearned, self.response, self.weights)
        return any(parts)


class Decision(Record, frozen=True):
    kind: str
    subject: str
    reason: str
    by: str | None
    date: str | None
    rows: int | None  # dropped
    effect: Difference | None = None  # from the model without this decision to the final one
    failure: str | None = None  # why there is no model without it


class TermStability(Record, frozen=True):
    term: str
    share: float
    positive: Number  # of the times that it was chosen; None for a term of several columns


class ModelShare(Record, frozen=True):
    terms: list[str]
    share: float


class Stability(Record, frozen=True):
    search: str
    resamples: int
    failed: int
    reason: str | None  # of the first failure
    lost_level: int  # half-samples in which a column no longer varies on its own
    terms: list[TermStability]
    models: list[ModelShare]
    distinct: int


class Noise(Record, frozen=True):
    search: str
    observed: Number  # adjusted R²
    adj_r2: list[Number]
    sizes: list[int]
    p: Number
    reason: str | None = None


class Holdout(Record, frozen=True):
    rows: int
    rmse: Number
    r2: Number
    unseen: int  # of the rows, those left out for a level that the model never saw
    coefficients: list[Coefficient]
    reason: str | None = None  # why there are no coefficients


class Validation(Record, frozen=True):
    seed: int
    cv: CrossValidation | None
    stability: Stability | None
    noise: Noise | None
    holdout: Holdout | None


class Check(Record, frozen=True):
    name: str
    passed: bool
    detail: str
    subject: str | None = None

    @property
    def label(self) -> str:
        return f"{self.name}: {self.subject}" if self.subject else self.name


class Finding(Record, frozen=True):
    topic: str
    severity: Literal["warning", "note"]
    headline: str
    advice: str


class Diff(Record, frozen=True):
    model: Difference
    tolerance: float
    spec: list[str]  # lines removed and added
    data_changed: bool
    partings: list[str]


class Run(Record, frozen=True):
    format: int
    title: str
    versions: dict[str, str]
    spec: SpecFile
    data: Data
    rows: Rows
    candidates: list[Candidate]
    formulas: list[Formula]
    comparisons: list[Comparison]
    searches: list[Search]
    final: Final
    own_rows: Refit | None  # the final model on all rows that its own columns allow
    decisions: list[Decision]
    validation: Validation
    checks: list[Check] = []
    findings: list[Finding] = []
    baseline: Diff | None = None
    stamp: str | None = None

    @property
    def passed(self) -> bool:
        changed = self.baseline is not None and self.baseline.model.changed
        return not changed and all(check.passed for check in self.checks)
