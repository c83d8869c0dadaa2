# Time the analysis of Reynolds et al. (2016) in glmmTMB: Rscript heterogeneity.R FOLDER
# For steps and for splines: a pooled and a random fit, seven tests, and both fits in every fold.
suppressMessages({library(glmmTMB); library(splines)})
d <- read.csv(file.path(commandArgs(TRUE)[1], "data.csv"))
window <- findInterval(d$trait, quantile(d$trait, 1:6 / 7), left.open = TRUE)
seconds <- system.time(for (X in list(diag(7)[window + 1, ], cbind(1, bs(d$trait, df = 6, degree = 2)))) {
  d$X <- X
  random <- function(rows, kept = 1:7, se = FALSE) {
    rows$Z <- rows$X[, kept]
    suppressWarnings(glmmTMB(fitness ~ 0 + X + diag(0 + Z | group), rows, binomial, se = se))
  }
  glm(fitness ~ 0 + X, binomial, d); random(d, se = TRUE)
  for (k in 1:7) random(d, -k)
  loglik <- sapply(split(seq_len(nrow(d)), d$fold), function(out) {
    left_out <- d[out, ]; left_out$Z <- left_out$X
    predict(glm(fitness ~ 0 + X, binomial, d[-out, ]), left_out)
    predict(fit <- random(d[-out, ]), left_out)
    -fit$fit$objective
  })
})[["elapsed"]]
cat(sprintf('{"peer": "glmmTMB %s", "seconds": %s, "answer": [%s]}\n', packageVersion("glmmTMB"),
            seconds, paste(format(loglik, digits = 12), collapse = ", ")))
