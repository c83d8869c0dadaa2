# R's answers for simulated_lines.csv: Rscript simulated_lines.R > simulated_lines.json
suppressMessages({library(sra); library(jsonlite)})
x <- read.csv("simulated_lines.csv")
none <- is.na(x$selected_mean)
x$selected_mean[none] <- x$mean[none]; x$selected_variance[none] <- x$variance[none]
d <- sraData(x$mean, x$variance, x$selected_mean, x$selected_variance, x$n, x$generation, factor(x$line))
fits <- suppressWarnings(list(
  constant = sraCstvar(d, Bulmer = FALSE), bulmer = sraCstvar(d), drift_bulmer = sraDrift(d),
  macro_environment = sraCstvar(d, Bulmer = FALSE, macroE = TRUE),
  linear = sraAutoreg(d, active = 1:4 == 1), exponential = sraAutoreg(d, active = 1:4 == 2),
  evolvability = sraAutoregEvolv(d, active = 1:4 == 2), heritability = sraAutoregHerit(d, active = 1:4 == 2)))
answers <- lapply(fits, function(fit) list(loglik = as.numeric(logLik(fit)), estimates = as.list(coef(fit))))
x$C <- ave(x$selected_mean - x$mean, x$line, FUN = function(S) cumsum(S) - S)
realised <- c(coef(lm(mean ~ C, x))[["C"]], coef(lm(mean ~ C + factor(generation), x))[["C"]])
cat(toJSON(list(peer = paste("sra", packageVersion("sra")), models = answers, realised = realised),
           auto_unbox = TRUE, digits = 10, pretty = TRUE), "\n")
