# Time mgcv's tensor product, or gsg's bootstrap of its gradients: Rscript surfaces.R FOLDER FAMILY TASK
suppressMessages(library(mgcv))
arguments <- commandArgs(TRUE)
data <- read.csv(file.path(arguments[1], "data.csv"))
fit <- function() gam(w ~ te(a, b, k = c(5, 5)), eval(str2lang(arguments[2])), data, method = "REML")
peer <- if (arguments[3] == "fit") "mgcv" else "gsg"
work <- if (peer == "mgcv") function() fitted(fit())[1:5] else {
  first <- fit()
  function() {
    capture.output(found <- gsg::gam.gradients(first, c("a", "b"), standardized = TRUE,
                                               se.method = "boot.para", n.boot = 200))
    found$ests$SE[1:2]
  }
}
set.seed(1); seconds <- c()
while (sum(seconds) < 2) seconds <- c(seconds, system.time(answer <- work())[["elapsed"]])
cat(sprintf('{"peer": "%s %s", "seconds": %s, "answer": [%s]}\n', peer, packageVersion(peer),
            median(seconds), paste(format(answer, digits = 12), collapse = ", ")))
