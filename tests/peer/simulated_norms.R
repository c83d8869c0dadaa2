# R's answers for simulated_norms.csv: Rscript simulated_norms.R > simulated_norms.json
suppressMessages({library(glmmTMB); library(jsonlite)})
d <- read.csv("simulated_norms.csv")
d$own_mean <- ave(d$environment, d$individual); d$within <- d$environment - d$own_mean
d$similar <- cut(d$environment, 2); d$consecutive <- d$period > 5
residuals <- c(homogeneous = ~1, similar_5 = ~similar, consecutive_5 = ~consecutive, trend = ~environment)
answer <- function(fixed, slope) lapply(residuals, function(residual) {
  fits <- lapply(c("1", slope), function(effects) glmmTMB(as.formula(sprintf(
    "trait ~ %s + (%s | individual) + (1 | period)", fixed, effects)), d, dispformula = residual, REML = TRUE))
  list(intercepts = -fits[[1]]$fit$objective, slopes = -fits[[2]]$fit$objective,
       slope_variance = VarCorr(fits[[2]])$cond$individual[2, 2])
})
cat(toJSON(list(peer = paste("glmmTMB", packageVersion("glmmTMB")), plain = answer("environment", "environment"),
                within = answer("within + own_mean", "within")), auto_unbox = TRUE, digits = 8, pretty = TRUE), "\n")
