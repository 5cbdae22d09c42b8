"""The sections of `derive --order 2`: the Hessian, convexity, stationary points, eigenvalues."""
