"""Bandit instances from real data and from the literature."""

from bandits.datasets.feature_model import FeatureModel, fit_feature_model, interactions
from bandits.datasets.movielens import (
    Films,
    LinearFilms,
    MovieLensModel,
    films_with_features,
    fit_movielens,
    most_rated_films,
    movielens_ratings,
)
from bandits.datasets.published import DoseTrial, migraine_trial, soare_bandit
from bandits.datasets.yahoo import YahooModel, fit_yahoo

__all__ = [
    "DoseTrial",
    "FeatureModel",
    "Films",
    "LinearFilms",
    "MovieLensModel",
    "YahooModel",
    "films_with_features",
    "fit_feature_model",
    "fit_movielens",
    "fit_yahoo",
    "interactions",
    "migraine_trial",
    "most_rated_films",
    "movielens_ratings",
    "soare_bandit",
]
