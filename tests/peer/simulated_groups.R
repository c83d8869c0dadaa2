# R's answers for simulated_groups.csv: Rscript simulated_groups.R > simulated_groups.json
suppressMessages({library(glmmTMB); library(splines); library(jsonlite)})
d <- read.csv("simulated_groups.csv")
d$S <- bs(d$trait, df = 4, degree = 2)
d$W <- 1 * outer(findInterval(d$trait, quantile(d$trait, 1:2 / 3), left.open = TRUE), 0:2, "==")
models <- c(spline_fixed = "S", spline_level = "S + (1 | group)",
            spline_random = "S + diag(1 + S | group)", step_random = "0 + W + diag(0 + W | group)")
answer <- function(fitness, family) lapply(models, function(right) {
  fit <- function(rows) suppressWarnings(glmmTMB(as.formula(paste(fitness, "~", right)), rows, family))
  errors <- sapply(1:3, function(k) {
    left_out <- d[d$fold == k, ]
    sum((left_out[[fitness]] - predict(fit(d[d$fold != k, ]), left_out, type = "response"))^2)
  })
  list(loglik = -fit(d)$fit$objective, prediction_error = sum(errors))
})
cat(toJSON(list(peer = paste("glmmTMB", packageVersion("glmmTMB")), alive = answer("alive", binomial),
                seeds = answer("seeds", nbinom2)), auto_unbox = TRUE, digits = 8, pretty = TRUE), "\n")
