# R's side of benchmarks/prognosis.py. Prints CPU seconds, and estimates to compare, as JSON.
suppressPackageStartupMessages({ library(lme4); library(glmmTMB); library(mice); library(jsonlite) })
arguments <- commandArgs(TRUE)
terms <- c("phq9_remission", "previous_episodes", "gad7", "phq9_baseline", "treated")
effects <- c(intercept = "(1 | site)", arms = "(0 + control + treated | site)")
rows <- transform(read.csv(arguments[1]), control = 1 - treated)
repeats <- as.integer(arguments[3])

timed <- function(action) {
  seconds <- numeric(repeats)
  for (i in seq_len(repeats)) seconds[i] <- sum(system.time(value <- suppressMessages(suppressWarnings(action())))[1:2])
  list(seconds = median(seconds), value = value)
}

time_fits <- function() lapply(as.list(effects), function(effect) {
  formula <- reformulate(c(terms, effect), "relapse")
  tmb <- timed(function() glmmTMB(formula, rows, binomial))
  list(glmer = timed(function() glmer(formula, rows, binomial))$seconds, glmmTMB = tmb$seconds,
       estimates = unname(fixef(tmb$value)$cond))
})

impute <- function(rows) {
  by_site <- lapply(split(rows, rows$site), function(part) {
    made <- mice(part[c("relapse", terms)], m = 20, method = "pmm", maxit = 5, printFlag = FALSE)
    lapply(complete(made, "all"), cbind, part[c("site", "control")])
  })
  lapply(1:20, function(table) do.call(rbind, lapply(by_site, `[[`, table)))
}

measures <- function(tables, estimates) rowMeans(sapply(tables, function(table) {
  y <- table$relapse
  linear <- drop(cbind(1, as.matrix(table[terms])) %*% estimates)
  c((mean(rank(linear)[y == 1]) - (sum(y) + 1) / 2) / sum(1 - y),
    glm.fit(rep(1, length(y)), y, offset = linear, family = binomial())$coefficients,
    glm.fit(cbind(1, linear), y, family = binomial())$coefficients[2],
    mean((y - plogis(linear))^2))
}))

time_replicate <- function() {
  originals <- suppressWarnings(impute(rows))
  # glmer at its quickest: without the derivatives that only its convergence check needs.
  quick <- glmerControl("nloptwrap", calc.derivs = FALSE)
  formula <- reformulate(c(terms, effects[["arms"]]), "relapse")
  list(seconds = timed(function() {
    drawn <- unlist(lapply(split(seq_len(nrow(rows)), rows$site), sample, replace = TRUE))
    tables <- impute(rows[drawn, ])
    estimates <- rowMeans(sapply(tables, function(table) fixef(glmer(formula, table, binomial, control = quick))))
    measures(tables, estimates) - measures(originals, estimates)
  })$seconds)
}

set.seed(1)
cat(toJSON(if (arguments[2] == "fits") time_fits() else time_replicate(), auto_unbox = TRUE, digits = NA), "\n")
