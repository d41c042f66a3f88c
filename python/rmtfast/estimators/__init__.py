"""scikit-learn estimators that choose their own regulariser."""
