# glm's side of trajectory.py. Prints as JSON the CPU seconds of one fit and of ten folds, then estimates and errors.
rows <- read.csv(commandArgs(TRUE)[1])
plain <- function(rows, ...) glm(relapsed ~ . - patient - fold, binomial("cloglog"), rows, ...)
fit <- function(rows) {
  model <- plain(rows)
  scores <- rowsum(residuals(model, "working") * weights(model, "working") * model.matrix(model), rows$patient)
  model$errors <- sqrt(diag(vcov(model) %*% crossprod(scores) %*% vcov(model)) * nrow(scores) / (nrow(scores) - 1))
  model
}
cpu <- function(work) sum(system.time(work)[1:2])
one <- median(replicate(3, cpu(fit(rows))))
model <- fit(rows)
ten <- cpu(for (k in 0:9) predict(plain(rows[rows$fold != k, ], start = coef(model)), rows[rows$fold == k, ]))
cat("[", paste(sprintf("%.12f", c(one, ten, coef(model), model$errors)), collapse = ", "), "]\n")
