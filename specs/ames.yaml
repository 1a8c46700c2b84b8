# 2,930 house sales in Ames, Iowa, from 2006 to 2010: 73 candidates, 40 of them factors.
# Source: De Cock (2011), as `ames` in the R package modeldata (Kuhn).
title: What goes with higher house prices in Ames?
data: data/ames.csv.gz
response: log(Sale_Price)

candidates:
  - .
  - one_of:
      - Gr_Liv_Area
      - log(Gr_Liv_Area)
  - one_of:
      - Lot_Area
      - log(Lot_Area)

searches:
  - method: stepwise
    criterion: bic

decisions:
  - drop_rows: Gr_Liv_Area > 4000
    reason: Five houses are far larger than the rest, and three of them were partial sales.

inference:
  errors: hc3

checks:
  min_cv_r2: 0.85
