"""The mixture estimators: thin scikit-learn shells over the core."""
