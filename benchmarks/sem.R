# lavaan's side of sem.py, with its default convergence rule. Prints CPU seconds as JSON.
suppressMessages(library(lavaan))

cohort <- read.csv(commandArgs(TRUE)[1], na.strings = "")
cohort <- transform(cohort, older = age > median(age), white = race == "white", longer = years_since_diagnosis > 10)
items <- paste0("phq", 1:9)
covariates <- c("fatigue", "cognitive", "walk", "peg")
paths <- list(A = "phq3 ~ fatigue", B = "phq4 ~ fatigue", C = "phq7 ~ cognitive", D = "phq8 ~ cognitive",
              E = c("phq7 ~ walk", "phq7 ~ peg"), F = c("phq8 ~ walk", "phq8 ~ peg"))
one_factor <- paste("dep =~", paste(items, collapse = " + "))
baseline <- c(one_factor, "phq2 ~~ phq6", "phq3 ~~ phq4", "phq7 ~~ phq8")

mimic <- function(without = NULL) {
  c(baseline, combn(c("dep", covariates), 2, paste, collapse = " ~~ "),
    unlist(paths[setdiff(names(paths), without)]), sub("~ ", "~ 0*", unlist(paths[without])))
}

robust <- function(lines, data = cohort, ...) {
  fit <- sem(paste(lines, collapse = "\n"), data, estimator = "MLR", fixed.x = FALSE, meanstructure = TRUE, ...)
  stopifnot(lavInspect(fit, "converged"))
  fitMeasures(fit, c("chisq.scaled", "cfi.scaled", "tli.scaled", "rmsea.scaled", "srmr"))
  standardizedSolution(fit, se = FALSE)
  fit
}

whole_paper <- function() {
  efa(cohort[items], nfactors = 1:2, rotation = "geomin", estimator = "MLR")
  modindices(robust(one_factor))
  robust(baseline)
  robust(c("affective =~ phq1 + phq2 + phq6 + phq9", "somatic =~ phq3 + phq4 + phq5 + phq7 + phq8"))
  full <- robust(mimic())
  lavTestLRT(full, robust(mimic(names(paths))))
  for (name in names(paths)) {
    fit <- robust(mimic(name))
    modindices(fit)
    lavTestLRT(full, fit)
    if (name == "E") lavPredict(fit)
  }
  for (split in c("older", "sex", "white", "ms_type", "longer")) {
    known <- cohort[!is.na(cohort[[split]]), ]
    lavTestLRT(robust(mimic("E"), known, group = split),
               robust(mimic("E"), known, group = split, group.equal = c("loadings", "intercepts"),
                      group.partial = paste(covariates, "~ 1")))
  }
}

ordinal <- function() {
  lines <- c(baseline, paste("dep ~", covariates), unlist(paths[names(paths) != "E"]))
  fitMeasures(sem(paste(lines, collapse = "\n"), cohort, estimator = "WLSMV", ordered = items), "chisq.scaled")
}

seconds <- function(work, repeats) {
  median(replicate(repeats, sum(system.time(suppressWarnings(work()))[c("user.self", "sys.self")])))
}

set.seed(1)
large <- cohort[sample(nrow(cohort), 100000, replace = TRUE), ]
invisible(suppressWarnings(robust(mimic("E"))))  # the first call loads code
times <- c("the whole paper" = seconds(whole_paper, 1),
           "MLR, 3,507 rows" = seconds(function() robust(mimic("E")), 3),
           "MLR, 100,000 rows" = seconds(function() robust(mimic("E"), large), 3),
           "WLSMV, 3,507 rows" = seconds(ordinal, 3))
cat("{", paste(sprintf('"%s": %f', names(times), times), collapse = ", "), "}\n")
