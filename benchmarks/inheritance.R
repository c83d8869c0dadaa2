# Time a pedigree's inverse, or an animal model: Rscript inheritance.R FOLDER TASK
arguments <- commandArgs(TRUE)
read <- function(name) read.csv(file.path(arguments[1], paste0(name, ".csv")))
pedigree <- read("pedigree")
if (arguments[2] != "inverse") {
  d <- read("data"); inverse <- MCMCglmm::inverseA(pedigree)$Ainv
  d[c("sex", "cohort", "mother")] <- lapply(d[c("sex", "cohort", "mother")], factor)
}
peer <- c(inverse = "MCMCglmm", one = "gremlin", two = "lme4")[[arguments[2]]]
suppressMessages(library(peer, character.only = TRUE))
work <- switch(arguments[2],
  inverse = function() sum(log(inverseA(pedigree)$dii)),
  one = {
    d <- d[!is.na(d$a), ]; d$animal <- factor(d$id, rownames(inverse))
    function() c(logLik(gremlin(a ~ sex, random = ~ animal + cohort + mother, data = d,
                                ginverse = list(animal = inverse), v = 0))) - (nrow(d) - 2) * log(2 * pi) / 2
  },
  two = {
    d$row <- seq_len(nrow(d))
    long <- na.omit(rbind(cbind(d, trait = "a", y = d$a), cbind(d, trait = "b", y = d$b))[c("id", "row", "sex", "trait", "y")])
    long$id <- droplevels(factor(long$id, rownames(inverse)))  # parents first keeps the root sparse
    A <- solve(inverse); dimnames(A) <- rep(list(rownames(inverse)), 2)
    root <- kronecker(drop0(chol(as.matrix(A[levels(long$id), levels(long$id)])), 1e-10), Diagonal(2))
    function() {
      control <- lmerControl(check.nobs.vs.nRE = "ignore", check.nobs.vs.nlev = "ignore")
      parts <- lFormula(y ~ 0 + trait + trait:sex + (0 + trait | id) + (0 + trait | row), long, control = control)
      k <- match("id", names(parts$reTrms$cnms))
      parts$reTrms$Ztlist[[k]] <- drop0(root %*% parts$reTrms$Ztlist[[k]], 1e-12)
      parts$reTrms$Zt <- do.call(rbind, parts$reTrms$Ztlist)
      -optimizeLmer(do.call(mkLmerDevfun, parts), calc.derivs = FALSE)$fval / 2
    }
  })
seconds <- c()
while (sum(seconds) < 2) capture.output(seconds <- c(seconds, system.time(answer <- suppressMessages(work()))[["elapsed"]]))
cat(sprintf('{"peer": "%s %s", "seconds": %s, "answer": %.6f}\n', peer, packageVersion(peer), median(seconds), answer))
