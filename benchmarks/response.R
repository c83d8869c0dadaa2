# Time sra on a selection experiment: Rscript response.R FOLDER WORKLOAD
# The answer is each model's log-likelihood, on the scale of measurement.
suppressMessages(library(sra))
x <- read.csv(file.path(commandArgs(TRUE)[1], "data.csv"))
last <- is.na(x$selected_mean)
x$selected_mean[last] <- x$mean[last]; x$selected_variance[last] <- x$variance[last]
lines <- function(x) sraData(x$mean, x$variance, x$selected_mean, x$selected_variance, x$n, x$generation, factor(x$line))
y <- transform(x, variance = log1p(variance / mean^2), selected_variance = log1p(selected_variance / selected_mean^2))
y <- transform(y, mean = log(mean) - variance / 2, selected_mean = log(selected_mean) - selected_variance / 2)
raw <- lines(x); logged <- lines(y); jacobian <- -sum(y$n * y$mean)
Ne <- list(logNe = log(9.36))
reached <- function(fit, shift = jacobian) tryCatch(as.numeric(logLik(suppressWarnings(fit))) + shift, error = function(e) -1e300)

tables <- function() {
  trends <- list(NULL, 2, 1, 1:2)
  first <- list(sraAutoreg, sraAutoreg, sraAutoregEvolv, sraAutoregHerit)
  one <- unlist(lapply(1:4, function(s) sapply(trends, function(k)
    reached(first[[s]](if (s == 2) logged else raw, active = 1:4 %in% k), jacobian * (s == 2)))))
  founders <- mean(y$mean[y$generation == 1])
  three <- c(reached(sraCstvar(logged, Bulmer = FALSE)), reached(sraDrift(logged, Bulmer = FALSE)),
    reached(sraDrift(logged, start = list(logn = log(20)), fixed = Ne)),
    reached(sra:::sraMutation(logged, start = list(logvarM = log(1e-6)), Bulmer = FALSE, fixed = Ne)),
    reached(sraDirepistasis(logged)),
    reached(sraSelection(logged, Bulmer = FALSE, fixed = list(logNe = log(1e10), o = founders))))
  held <- list(c(Ne, kc = 0), c(Ne, kg = 0), Ne)
  # With a free optimum, sra needs to be told the parameters' sizes.
  c(one, three, sapply(held, function(h) reached(sraCanalization(logged, Bulmer = FALSE, fixed = h))),
    sapply(held, function(h) reached(sraCanalizationOpt(logged, Bulmer = FALSE, fixed = h,
      control = list(parscale = c(0.01, 1, 1, rep(1, 3 - length(h)), 0.01))))))
}
lag3 <- function() reached(sraAutoreg(raw, active = rep(TRUE, 4), rep = 30, rand = 0.1), 0)

set.seed(1)
took <- system.time(answer <- get(commandArgs(TRUE)[2])())
cat(sprintf('{"peer": "sra %s", "seconds": %s, "cpu": %s, "answer": [%s]}\n', packageVersion("sra"),
            took[["elapsed"]], took[["user.self"]], paste(format(answer, digits = 12), collapse = ", ")))
