"""The sizes past which input is refused. docs/spec.md lists them for users."""

SPEC_BYTES = 500_000
SPEC_VALUES = 20_000  # counted after aliases are expanded
SPEC_DEPTH = 20
FORMULA_CHARACTERS = 200_000
FORMULA_DEPTH = 50
FORMULAS = 500
FORMS = 100  # in one one_of
SEARCHES = 100
DECISIONS = 500
TERMS = 10_000
EXPANSION_WORK = 500_000  # products of terms formed while a spec's formulas are expanded
FACTORS_IN_TERM = 10  # categorical ones: the work of coding a term doubles with each
LEVELS = 5_000
POOL_COLUMNS = 10_000
SPLINE_DF = 100
DEGREE = 20
FOLDS = 1_000
REPEATS = 10_000  # resamples, and permutations
LAGS = 1_000
SUBSET_TERMS = 300
SUBSET_WORK = 1_000  # best_subset's default budget, in millions of matrix cells factorised
