# Hald's cement data: the heat given off by 13 mixes of four ingredients.
# Source: Woods, Steinour and Starke (1932), as `cement` in the R package MASS (Venables and Ripley).
title: What sets the heat of hardening cement?
data: data/cement.csv
response: y

candidates:
  - .                    # every other column

searches:                # the textbook case in which the methods disagree
  - method: stepwise
    enter: 0.15
    remove: 0.15
  - method: forward
  - method: backward
  - method: best_subset
    criterion: cp
