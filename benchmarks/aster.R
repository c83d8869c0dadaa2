# Time R's aster, through its matrix interface: Rscript aster.R FOLDER TASK
# The folder holds stages.csv, terms.csv (a covariate's name, then 0 or 1 for each stage) and
# data.csv. Columns named random_* are groupings with an effect on the last stage.
suppressMessages(library(aster))
arguments <- commandArgs(TRUE)
read <- function(name) read.csv(file.path(arguments[1], name), check.names = FALSE)
stages <- read("stages.csv"); terms <- read("terms.csv"); data <- read("data.csv")
families <- lapply(stages$family, function(call) eval(str2lang(call)))
kinds <- match(stages$family, unique(stages$family)); families <- families[!duplicated(kinds)]
y <- as.matrix(data[stages$name]) + 0; root <- 0 * y + 1
M <- vapply(seq_len(nrow(terms)), function(k) outer(data[[terms[k, 1]]], unlist(terms[k, -1])), y)
dimnames(M)[[3]] <- paste0("b", seq_len(nrow(terms)))
fit <- function(y, ...) aster(y, root, stages$parent, kinds, M, famlist = families, ...)

work <- switch(arguments[2],
  fit = function() fit(y)$coefficients,
  bootstrap = {
    first <- fit(y)
    theta <- matrix(predict(first, model.type = "conditional", parm.type = "canonical"), nrow(y))
    function() apply(replicate(200, fit(raster(theta, stages$parent, kinds, root, families),
                                        parm = first$coefficients)$coefficients), 1, sd)
  },
  random = {
    last <- as.numeric(col(y) == ncol(y))
    Z <- lapply(data[grep("^random_", names(data))], function(g)
      model.matrix(~ 0 + factor(rep(g, ncol(y)))) * last)
    X <- matrix(M, ncol = nrow(terms), dimnames = list(NULL, dimnames(M)[[3]]))
    function() reaster(X, Z, stages$parent, kinds, factor(stages$name[col(y)], stages$name),
                       c(row(y)), c(root), famlist = families, response = c(y))$alpha
  })
set.seed(1); seconds <- c()
while (sum(seconds) < 2) seconds <- c(seconds, system.time(answer <- work())[["elapsed"]])
cat(sprintf('{"peer": "aster %s", "seconds": %s, "answer": [%s]}\n', packageVersion("aster"),
            median(seconds), paste(format(answer, digits = 12), collapse = ", ")))
