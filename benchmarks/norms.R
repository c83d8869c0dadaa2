# Time the ten fits of one replicate of Ramakers et al. (2020) in nlme: Rscript norms.R FOLDER
library(nlme)
d <- read.csv(file.path(commandArgs(TRUE)[1], "data.csv"))
work <- function() sapply(c(list(NULL), as.list(names(d)[-(1:3)])), function(column) sapply(c(~ 1 | id, ~ x | id), function(random) {
  weights <- if (length(column)) varIdent(form = as.formula(paste("~ 1 |", column)))
  c(logLik(lme(z ~ x, d, random, weights = weights, control = lmeControl(apVar = FALSE))))
}))
seconds <- replicate(3, system.time(answer <<- work())[["elapsed"]])
cat(sprintf('{"peer": "nlme %s", "seconds": %s, "answer": [%s]}\n', packageVersion("nlme"), median(seconds),
            paste(format(answer, digits = 12), collapse = ", ")))
