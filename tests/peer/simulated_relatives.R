# R's answers for simulated_relatives.csv: Rscript simulated_relatives.R > simulated_relatives.json
suppressMessages({library(gremlin); library(jsonlite)})
d <- read.csv("simulated_relatives.csv")
A <- MCMCglmm::inverseA(d[c("id", "dam", "sire")])
d$animal <- factor(d$id, rownames(A$Ainv)); d$nest <- factor(d$nest)
invisible(capture.output(fit <- gremlin(trait1 ~ generation, random = ~ animal + nest, data = d,
                                        ginverse = list(animal = A$Ainv), v = 0, maxit = 100)))
cat(toJSON(list(peer = paste("gremlin", packageVersion("gremlin"), "and MCMCglmm", packageVersion("MCMCglmm")),
                inbreeding = A$inbreeding, log_determinant = sum(log(A$dii)),
                loglik = c(logLik(fit)) - (nrow(d) - 2) * log(2 * pi) / 2,
                variances = as.vector(fit$grMod$thetav), std_errors = unname(sqrt(diag(solve(fit$grMod$AI))))),
           auto_unbox = TRUE, digits = 8), "\n")
