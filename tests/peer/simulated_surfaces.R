# R's answers for simulated_surfaces.csv: Rscript simulated_surfaces.R > simulated_surfaces.json
suppressMessages({library(mgcv); library(gsg); library(jsonlite)})
d <- read.csv("simulated_surfaces.csv"); d$plot <- factor(d$plot); d$block <- factor(d$block)
control <- gam.control(newton = list(conv.tol = 1e-9))
answer <- function(formula, family, traits = NULL) {
  fit <- gam(formula, family, d, method = "REML", control = control)
  at <- predict(fit, d[1:5, ], type = "response", se.fit = TRUE)
  found <- list(fitness = as.vector(at$fit), std_error = as.vector(at$se.fit), df = sum(fit$edf))
  if (length(traits)) capture.output(found$gradients <- gam.gradients(
    fit, traits, standardized = TRUE, se.method = "n")$ests$estimates)
  found
}
cat(toJSON(list(
  peer = paste("mgcv", packageVersion("mgcv"), "and gsg", packageVersion("gsg")),
  curve = answer(alive ~ s(a, bs = "cr", k = 10), binomial, "a"),
  tensor = answer(alive ~ te(a, b, k = c(5, 5)), binomial, c("a", "b")),
  counts = answer(seeds ~ block + te(a, b, k = c(5, 5)), nb()),
  additive = answer(mass ~ s(a, bs = "cr", k = 6) + s(b, bs = "cr", k = 6) + s(c, bs = "cr", k = 6) +
                      s(plot, bs = "re"), gaussian)
), auto_unbox = TRUE, digits = 8, pretty = TRUE), "\n")
