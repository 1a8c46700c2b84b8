"""The final model, examined."""

from typing import Any

from modelbuild.audit.base import Coefficient, Fit, Number, Record


class Test(Record, frozen=True):
    statistic: Number
    p: Number
    df: int | None = None
    size: Number = None  # of the breach, on a scale that does not grow with the rows
    reason: str | None = None  # why it could not be computed


class Diagnostics(Record, frozen=True):
    breusch_pagan: Test
    breusch_godfrey: Test
    reset: Test
    shapiro_wilk: Test
    jarque_bera: Test
    press: Number = None
    predicted_r2: Number = None
    durbin_watson: Number = None
    skewness: Number = None
    excess_kurtosis: Number = None
    curved: str | None = None  # the variable along which the residuals bend most
    outlier_p: Number = None  # of the largest studentised residual, Bonferroni-corrected
    outlier_row: int | None = None
    outlier_share: Number = None  # of RSS, removed by leaving that row out


class Unusual(Record, frozen=True):
    row: int
    leverage: float
    std_residual: Number
    cooks_d: Number
    far_value: str | None  # such as "speed = 1048"


class Influence(Record, frozen=True):
    """The estimates without the most influential rows, in the order of the coefficients."""

    rows: list[int]
    above_cutoff: int  # rows with Cook's distance above 4 / n
    estimates: list[Number]


class Inflation(Record, frozen=True):
    term: str
    vif: Number
    df: int
    between: Number  # against only the terms that share no variable with it


class TermTest(Record, frozen=True):
    term: str
    df: int
    sum_squares: float
    f: Number
    p: Number
    robust_f: Number = None
    robust_p: Number = None


class Hypothesis(Record, frozen=True):
    h0: str
    alternative: str
    statistic: Number = None
    p: Number = None
    restrictions: int = 0
    estimate: Number = None  # of a single restriction's left side minus its right
    reason: str | None = None


class Correlations(Record, frozen=True):
    names: list[str]
    r: list[list[Number]]
    p: list[list[Number]]
    left_out: int


class Points(Record, frozen=True):
    """The rows that plots show: all of a small sample, else a thinned set and the extremes."""

    row: list[int]
    fitted: list[Number]
    std_residual: list[Number]
    leverage: list[Number]


class Distribution(Record, frozen=True):
    """The residuals of all rows, in units of S."""

    normal: list[float]
    quantiles: list[float]
    edges: list[float]
    counts: list[int]


class Curve(Record, frozen=True):
    label: str
    fit: list[Number]
    low: list[Number]
    high: list[Number]
    pred_low: list[Number] = []
    pred_high: list[Number] = []


class Effect(Record, frozen=True):
    """The fitted response along one variable, with the others at typical values."""

    variable: str
    grid: list[float]
    levels: list[str]  # names of the grid's positions, if the variable is discrete
    more_levels: int  # rarer ones, left out
    moderator: str | None
    curves: list[Curve]
    x: list[Number]  # partial residuals of the plotted rows
    y: list[Number]
    curve: list[int]


class Variable(Record, frozen=True):
    name: str
    levels: list[str] | None  # None for a number
    low: Number
    high: Number
    typical: float | str


class StoredFactor(Record, frozen=True):
    key: str
    label: str
    categorical: bool


class Predictor(Record, frozen=True):
    """All that prediction needs, as plain data."""

    response: StoredFactor
    weights: StoredFactor | None
    terms: list[list[StoredFactor]]
    states: dict[str, dict[str, Any]]
    levels: dict[str, list[str]]
    variables: list[Variable]
    missing: dict[str, list[str]]  # the spec's codes for a missing value
    basis: list[int]
    estimates: list[float]
    root: list[list[float]]  # rows of R⁻¹ from the diagonal on: (X'X)⁻¹ = R⁻¹R⁻ᵀ
    spread: list[list[float]] | None  # robust covariance = spread · spreadᵀ
    aliased: list[int]
    relations: list[list[float]]  # X[:, aliased] = X[:, basis] · relations
    norms: list[float]  # each column's root mean square
    variance: Number
    critical: Number  # t
    max_leverage: float
    mean_weight: float
    smearing: Number  # the mean of a log response's residuals, transformed back


class Refit(Record, frozen=True):
    rows: int
    fit: Fit
    coefficients: list[Coefficient]


class Final(Fit, frozen=True):
    source: str  # the name of a search or a formula
    searched: bool
    term_keys: list[str]
    weights: str | None
    exact: bool
    total_squares: float
    df_model: int
    f: Number
    p: Number
    sigma: Number
    level: float
    errors: str  # a phrase
    robust: bool
    cluster: str | None
    lags: int | None
    df_tests: int
    robust_f: Number
    robust_p: Number
    coefficients: list[Coefficient]
    readings: list[str]  # a sentence for each coefficient
    steps: list[Number]  # of each coefficient's column, for its plot; None if it cannot move alone
    term_tests: list[TermTest]
    vif: list[Inflation]
    correlations: Correlations
    hypotheses: list[Hypothesis]
    diagnostics: Diagnostics
    unusual: list[Unusual]
    influence: Influence
    points: Points
    distribution: Distribution
    effects: list[Effect]
    undrawn: int  # variables past the limit on effects
    predictor: Predictor
