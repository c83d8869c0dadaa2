# R's answers for simulated_lives.csv: Rscript simulated_lives.R > simulated_lives.json
suppressMessages({library(aster); library(jsonlite)})
d <- read.csv("simulated_lives.csv")
stages <- c("alive", "mass", "flowers", "pods", "opened", "seeds", "galls")
parent <- c(0, 1, 1, 3, 4, 5, 1); kind <- c(1, 2, 3, 4, 1, 5, 6)
families <- list(fam.bernoulli(), fam.normal.location(1.5), fam.truncated.poisson(0),
                 fam.negative.binomial(3), fam.poisson(), fam.truncated.negative.binomial(1.5, 1))
y <- as.matrix(d[stages]); root <- 0 * y + d$sown
on <- function(x, which) outer(x + 0 * d$z1, as.numeric(stages %in% which))
M <- simplify2array(c(lapply(stages, function(s) on(1, s)),
                      list(on(d$block == 2, stages), on(d$block == 3, stages),
                           on(d$z1, "seeds"), on(d$z2, "seeds"))))
dimnames(M)[[3]] <- paste0("b", 1:11)
fit <- function(M, ...) {
  out <- aster(y, root, parent, kind, M, famlist = families, ...)
  aster(y, root, parent, kind, M, out$coefficients, famlist = families, method = "nlm", ...)
}
errors <- function(information) sqrt(diag(solve(information)))
large <- fit(M); small <- fit(M[, , 1:9]); conditional <- fit(M, type = "conditional")
scale <- function(...) matrix(predict(large, ...), nrow(d))[1:4, ]

# Laplace's approximation for an effect of each sire, from aster's own likelihood.
few <- c(1, 3); Z <- model.matrix(~ 0 + factor(rep(d$sire, 2))) * rep(0:1, each = nrow(d))
laplace <- function(x) {
  origin <- rep(c(x[1] - log(expm1(1)), x[2]), each = nrow(d)); b <- numeric(ncol(Z))
  for (step in 1:20) {
    at <- mlogl(b, 0:1, 1:2, y[, few], root[, few], Z, 2, famlist = families[few], origin = origin)
    b <- b - solve(at$hessian + diag(ncol(Z)) / exp(x[3]), at$gradient + b / exp(x[3]))
  }
  at$value + sum(b^2) / exp(x[3]) / 2 + log(det(diag(ncol(Z)) + exp(x[3]) * at$hessian)) / 2
}
random <- optim(c(-1, 0.5, -4), laplace, control = list(reltol = 1e-15, maxit = 5000))$par
cat(toJSON(list(
  peer = paste("aster", packageVersion("aster")),
  coefficients = unname(large$coefficients), std_errors = unname(errors(large$fisher)),
  statistic = small$deviance - large$deviance,
  mean = scale(), canonical = scale(parm.type = "canonical"),
  conditional_canonical = scale(model.type = "conditional", parm.type = "canonical"),
  conditional_mean = scale(model.type = "conditional", is.always.parameter = TRUE),
  conditional = list(coefficients = unname(conditional$coefficients),
                     observed_errors = unname(errors(conditional$hessian))),
  random = c(random[1:2], exp(random[3]))
), auto_unbox = TRUE, digits = 10, pretty = TRUE), "\n")
