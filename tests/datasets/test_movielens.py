import numpy as np
import pandas as pd
import pytest

from bandits.datasets import films_with_features, fit_movielens, most_rated_films, movielens_ratings


@pytest.fixture(scope="module")
def ratings():
    return movielens_ratings()


@pytest.fixture(scope="module")
def model(ratings):
    return fit_movielens(ratings, rng=0)


def test_most_rated_films_agree_with_a_group_by(ratings):
    expected = ratings.groupby(["movieId", "title"]).rating.agg(["size", "mean"])
    expected = expected.nlargest(10, "size").reset_index()
    films = most_rated_films(ratings.sample(frac=1, random_state=0))
    assert films.titles == tuple(expected["title"])
    np.testing.assert_allclose(films.bandit.means, expected["mean"])
    assert (films.bandit.rewards.low, films.bandit.rewards.high) == (0.5, 5)


def test_a_remake_is_another_film():
    ratings = pd.DataFrame({"movieId": [9, 9, 4, 2], "title": list("AAAB"), "rating": [1, 2, 5, 3]})
    films = most_rated_films(ratings, 3)
    assert films.titles == ("A", "B", "A")
    np.testing.assert_allclose(films.bandit.means, [1.5, 3, 5])


def test_the_model_predicts_held_out_ratings(model):
    assert model.auc > 0.7
    assert np.linalg.matrix_rank(model.features) == 36
    assert np.mean(np.abs(model.features @ model.theta) > 1) < 0.01


def test_features_are_products_of_a_constant_and_unit_or_zero_factors(model):
    products = model.features.reshape(-1, 6, 6)
    users, films = products[:, :, 0], products[:, 0, :]
    np.testing.assert_allclose(products, np.einsum("ni,nj->nij", users, films))
    assert set(np.linalg.norm(users[:, 1:], axis=1).round(9)) == {1}
    assert set(np.linalg.norm(films[:, 1:], axis=1).round(9)) == {0, 1}


def test_shuffled_ratings_cannot_be_predicted(ratings):
    """A leak from the held-out quarter into the factors would lift the AUC above a half."""
    noise = ratings.assign(rating=np.random.default_rng(1).permutation(ratings["rating"]))
    standard_error = np.sqrt(1 / (3 * len(ratings) / 4))  # Mann-Whitney, two equal classes
    assert fit_movielens(noise, rng=1).auc == pytest.approx(0.5, abs=4.5 * standard_error)


def test_instances_have_the_gaps_of_the_paper(model):
    gaps = np.sort(model.sample_bandit(25, rng=2).gaps)
    assert 0.05 < gaps[1] <= gaps[-1] < 0.15


def test_the_seed_decides_the_model(ratings, model):
    np.testing.assert_array_equal(fit_movielens(ratings, rng=0).theta, model.theta)


@pytest.mark.parametrize("load", [fit_movielens, most_rated_films])
def test_bad_tables_are_named(ratings, load):
    with pytest.raises(TypeError, match="must be a data frame"):
        load("ratings.csv")
    with pytest.raises(ValueError, match="has no column 'movieId'"):
        load(ratings.drop(columns="movieId"))
    with pytest.raises(ValueError, match=r"row 1 .* must lie between 0\.5 and 5"):
        load(ratings.assign(rating=2 * ratings["rating"]))
    with pytest.raises(ValueError, match=r"row 7 .* the movieId is missing"):
        load(ratings.assign(movieId=ratings["movieId"].mask(ratings.index == 7)))
    with pytest.raises(ValueError, match=r"more than 5 users|at most the 3 films"):
        load(ratings.head(3))


def test_three_hundred_films_in_ten_dimensions(ratings):
    films = films_with_features(ratings)
    bandit, counts = films.bandit, ratings["movieId"].value_counts().to_numpy()[:300]
    assert films.titles[:10] == most_rated_films(ratings).titles
    assert bandit.features.T @ bandit.features == pytest.approx(300 * np.eye(10), abs=1e-9)
    misfit = films.real_means - films.average - bandit.means
    assert (counts * misfit) @ bandit.features == pytest.approx(0, abs=1e-8)  # least squares
    measured = [films.average, np.linalg.norm(bandit.theta), bandit.sigma, np.sort(bandit.gaps)[1]]
    assert measured == pytest.approx([3.7838, 0.3270, 0.9345, 0.0787], abs=5e-5)
    with pytest.raises(ValueError, match="dimension must be at most 5"):
        films_with_features(ratings, 5, 6)
