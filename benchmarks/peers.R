# Times one workload in R. Usage: Rscript peers.R TASK FILE REPEATS
# Prints the best time in seconds, then the terms that BIC chooses.
# A task that ends in "-matrix" hands regsubsets a ready matrix in place of a formula.
suppressMessages({library(leaps); library(data.table)})
args <- commandArgs(TRUE)
task <- sub("-matrix", "", args[1])
setDTthreads(0)
read <- function() fread(args[2], stringsAsFactors = TRUE, data.table = FALSE)

subsets <- function(d, method, most) {
  most <- min(most, ncol(d) - 1)
  if (task == args[1])
    return(function() regsubsets(y ~ ., d, method = method, nvmax = most, really.big = TRUE))
  x <- as.matrix(d[names(d) != "y"])
  function() regsubsets(x, d$y, method = method, nvmax = most, really.big = TRUE)
}
if (task != "file") d <- read()
work <- switch(task,
  forward = subsets(d, "forward", 60),
  exhaustive = subsets(d, "exhaustive", Inf),
  file = function() subsets(read(), "forward", 60)(),
  step = function() step(lm(log(Sale_Price) ~ 1, d), formula(lm(log(Sale_Price) ~ ., d)),
                         direction = "both", k = log(nrow(d)), trace = 0))

best <- Inf
for (i in seq_len(as.integer(args[3]))) {
  invisible(gc())
  began <- Sys.time()
  result <- work()
  best <- min(best, as.numeric(Sys.time() - began, units = "secs"))
}
terms <- if (task == "step") labels(terms(result)) else {
  found <- summary(result)
  # Forward selection ends at the first step that does not lower BIC.
  size <- if (task == "exhaustive") which.min(found$bic) else which(c(diff(found$bic), 1) > 0)[1]
  names(which(found$which[size, -1]))
}
cat(best, terms, "\n")
