"""scikit-learn's base classes, or stand-ins so that the estimators work with NumPy alone."""

__all__ = ["BaseEstimator", "ClassifierMixin", "DataConversionWarning", "NotFittedError", "RegressorMixin"]

try:
    from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
    from sklearn.exceptions import DataConversionWarning, NotFittedError
except ImportError:
    BaseEstimator, ClassifierMixin, RegressorMixin = (
        type(name, (), {}) for name in ("Base", "Classes", "Numbers")
    )
    DataConversionWarning, NotFittedError = UserWarning, ValueError
