"""Free functions on arrays, which know nothing of mixtures or estimators."""
