# R's side of mokken.py. Prints CPU seconds and the scale's H as JSON.
suppressMessages(library(mokken))

x <- as.matrix(read.csv(commandArgs(TRUE)[1]))
used <- system.time(suppressWarnings({
  h <- coefH(x, nice.output = FALSE, results = FALSE)
  aisp(x, lowerbound = 0:11 / 20)
  summary(check.monotonicity(x))
  check.reliability(x)
  summary(check.iio(x))
}))
cat(sprintf("\n[%f, %.12f]\n", used[["user.self"]] + used[["sys.self"]], h$H))
