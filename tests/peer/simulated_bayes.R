# Writes MCMCglmm's posteriors for simulated_records.csv. Run from this folder:
# Rscript simulated_bayes.R. The tests read the file that this writes, and never need R.
suppressMessages({library(MCMCglmm); library(jsonlite)})
set.seed(3)
d <- transform(read.csv("simulated_records.csv"), female = factor(female, 1:60), year = factor(year), age = factor(age))
sisters <- kronecker(diag(15), matrix(0.5, 4, 4)) + diag(60) / 2  # females 1 to 4, 5 to 8, ...
inverse <- as(as(Matrix(solve(sisters), sparse = TRUE), "generalMatrix"), "CsparseMatrix")
dimnames(inverse) <- list(1:60, 1:60)

figures <- function(x) { ends <- HPDinterval(mcmc(x))
  list(mean = mean(x), sd = sd(x), hpd95 = c(ends), mcse = sd(x) / sqrt(unname(effectiveSize(x)))) }
# The fixed effects, then the chosen columns of variances; and DIC.
posterior <- function(random, G, R, columns, rcov = ~ units, convert = identity, ...) {
  m <- MCMCglmm(lay_date ~ warmth + age, random, rcov, data = d, prior = list(G = G, R = R),
                nitt = 102000, burnin = 2000, thin = 5, verbose = FALSE, ...)
  draws <- cbind(m$Sol, convert(m$VCV)[, columns])
  list(parameters = unname(apply(draws, 2, figures)), dic = m$DIC, deviance_mcse = figures(c(m$Deviance))$mcse)
}
expanded <- function(V, nu, alpha) list(V = V, nu = nu, alpha.mu = rep(0, nrow(V)), alpha.V = diag(nrow(V)) * alpha)
vague <- function(k) list(V = diag(k), nu = 0.002)
slopes <- ~ us(1 + warmth):female + year

# The default prior is on the effects of the standardised covariate, in units of what lm leaves.
left <- mean(resid(lm(lay_date ~ warmth + age, d))^2)
centre <- mean(d$warmth); spread <- sqrt(mean((d$warmth - centre)^2))
d$standard <- (d$warmth - centre) / spread
back <- rbind(c(1, -centre / spread), c(0, 1 / spread))
unstandardise <- function(V) cbind(V[, 1:4] %*% t(kronecker(back, back)), V[, 5:6])

write_json(list(
  about = paste("Answers of R", getRversion(), "and MCMCglmm", packageVersion("MCMCglmm"),
                "for simulated_records.csv, which is simulated. Parameters are the coefficients,",
                "the variances and the covariance, in that order."),
  ramakers = posterior(slopes, list(G1 = expanded(diag(2), 2, 625), G2 = expanded(diag(1), 1, 625)), vague(2),
                       c(1, 4:7, 2), rcov = ~ idh(age):units),
  related = posterior(slopes, list(G1 = list(V = rbind(c(4, -1), c(-1, 2)), nu = 6), G2 = list(V = 1, nu = 3)),
                      list(V = 2, nu = 10), c(1, 4:6, 2), ginverse = list(female = inverse)),
  uncorrelated = posterior(~ idh(1 + warmth):female + year,
                           list(G1 = expanded(diag(c(1, 0.1)), 8, 1), G2 = vague(1)), vague(1), 1:4),
  default = posterior(~ us(1 + standard):female + year,
                      list(G1 = expanded(diag(2) * 2 / 3, 3, left), G2 = expanded(diag(1), 2, left)), vague(1),
                      c(1, 4:6, 2), convert = unstandardise)
), "simulated_bayes.json", digits = 6, auto_unbox = TRUE, pretty = TRUE)
