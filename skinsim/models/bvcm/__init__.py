"""The Bayesian varying-coefficient model: bases, posterior, two samplers and the estimator."""
