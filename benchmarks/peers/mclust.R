# The R half of mclust.py. Arguments: a task, the folder through which data pass, and the task's own.
suppressMessages(library(mclust))
arguments <- commandArgs(trailingOnly = TRUE)
setwd(arguments[2])

processor_seconds <- function(call, repeats) {
  sum(system.time(for (i in seq_len(repeats)) call())[1:2]) / repeats
}

fit_all <- function(model, repeats) {
  jobs <- read.table("jobs", col.names = c("rows", "columns", "fewest", "most"))
  input <- file("values", "rb")
  output <- file("fits", "w")
  for (j in seq_len(nrow(jobs))) {
    X <- drop(matrix(readBin(input, "double", jobs$rows[j] * jobs$columns[j]), jobs$rows[j], byrow = TRUE))
    call <- function() Mclust(X, jobs$fewest[j]:jobs$most[j], if (model != "any") model, verbose = FALSE)
    set.seed(0)
    fit <- tryCatch(call(), error = function(error) NULL)
    # R's clock ticks in milliseconds, so each of the five readings spans several fits.
    seconds <- if (repeats > 0) median(replicate(5, processor_seconds(call, repeats))) else NaN
    found <- if (is.null(fit)) c(0, NaN, rep(0, jobs$rows[j])) else c(fit$G, fit$loglik / fit$n, fit$classification)
    writeLines(paste(c(seconds, found), collapse = " "), output)
  }
  close(input)
  close(output)
}

switch(arguments[1],
  fit = fit_all(arguments[3], as.integer(arguments[4])),
  data = write.csv(get(arguments[3]), "data", row.names = FALSE),
  version = writeLines(as.character(packageVersion("mclust")), "version")
)
