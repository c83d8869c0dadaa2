# Time model v of Ramakers et al. (2020) in MCMCglmm, with their priors: Rscript bayes.R FOLDER
suppressMessages(library(MCMCglmm))
d <- read.csv(file.path(commandArgs(TRUE)[1], "data.csv"))
for (name in c("female", "year", "nest_box", "age", "similar_5")) d[[name]] <- factor(d[[name]])
expanded <- function(k) list(V = diag(k), nu = k, alpha.mu = rep(0, k), alpha.V = diag(k) * 625)
prior <- list(R = list(V = diag(nlevels(d$similar_5)), nu = 0.002), G = list(G1 = expanded(1), G2 = expanded(1), G3 = expanded(2)))
set.seed(1)
time <- system.time(m <- MCMCglmm(lay_date ~ temp_within + temp_mean + age, ~ year + nest_box + us(1 + temp_within):female,
                                  ~ idh(similar_5):units, data = d, prior = prior, nitt = 5500, burnin = 500, thin = 1, verbose = FALSE))
draws <- cbind(m$Sol, m$VCV[, c(1:3, 6:ncol(m$VCV), 4)])  # coefficients, variances, covariance
listed <- function(x) paste(format(x, digits = 8), collapse = ", ")
cat(sprintf('{"peer": "MCMCglmm %s", "seconds": %s, "cpu_seconds": %s, "mean": [%s], "sd": [%s], "ess": [%s]}\n',
            packageVersion("MCMCglmm"), time[["elapsed"]], time[[1]] + time[[2]],
            listed(colMeans(draws)), listed(apply(draws, 2, sd)), listed(effectiveSize(mcmc(draws)))))
