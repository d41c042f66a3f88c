"""How every estimator chooses its regulariser alpha = z·Σw.

`ridge` and `convex` give held-out scores, in the `folds` that `cv` asks for. A `criterion` rates
them, and `search` picks the best.
"""
