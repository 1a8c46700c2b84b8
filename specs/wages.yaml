# Hourly wages of 534 workers in the US Current Population Survey, May 1985.
# Source: Berndt (1991), as `CPS1985` in the R package AER (Kleiber and Zeileis).
title: What goes with higher hourly wages?
data: data/wages.csv
response: log(wage)

formulas:                # fitted as written, ranked, and F-tested where nested
  mincer: log(wage) ~ education + experience + I(experience**2)
  gap: log(wage) ~ education * gender + experience + I(experience**2)
  dollars: wage ~ education + experience + I(experience**2)

candidates:              # the terms that a search may choose from
  - education
  - one_of:              # competing forms: at most one is in a model
      - experience + I(experience**2)
      - log1p(experience)
      - bs(experience, df=4)
  - occupation           # a factor enters and leaves whole
  - sector
  - region
  - (gender + union + married)**2
  - education:gender

searches:
  - method: stepwise
    enter: 0.05
    remove: 0.10
  - name: lean
    method: backward
    criterion: bic
  - name: exhaustive
    method: best_subset

decisions:               # each is rerun without it, to show what it changed
  - keep: education
    reason: Human-capital theory requires it.
    by: Pay analytics
    date: 2027-01-04
  - exclude: married
    reason: Marital status may not be used in pay models.
  - drop_rows: wage > 40
    reason: One wage of $44.50 at age 21 is far from every other.
  - note: The survey has no measure of ability or of firm size.
    reason: Known omitted variables.

inference:
  errors: hc3
  hypotheses:
    - {h0: education = 0.05, alternative: greater}

validate:
  folds: 10              # the whole search is repeated in each fold
  resamples: 100         # how often is each term chosen?
  permutations: 100      # what does the search reach by chance?
  holdout: 0.2           # rows that no search sees

checks:                  # a failure gives exit status 1
  min_cv_r2: 0.2
  max_rows_dropped: 0.05
  signs: {education: positive}
