import numpy as np
from kfc_stacking import HedgedStackingCombiner, StackingClassifierCombiner, SuperLearnerCombiner
from scipy.optimize import minimize
from scipy.special import huber


def test_classes_get_the_average_of_both_rules():
    rng = np.random.default_rng(0)
    P = rng.dirichlet([0.5] * 3, size=(200, 2))
    y = np.array([rng.choice(3, p=row) for row in P[:, 0]])
    convex = SuperLearnerCombiner().fit(P, y).predict_proba(P)
    linear = StackingClassifierCombiner(use="probabilities").fit(P, y).predict_proba(P)
    hedged = HedgedStackingCombiner(0.25).fit(P, y).predict_proba(P)
    np.testing.assert_allclose(hedged, 0.25 * convex + 0.75 * linear)


def test_the_stack_minimises_the_penalised_huber_loss():
    rng = np.random.default_rng(0)
    P = rng.normal(size=(150, 3))
    y = P @ [1.5, -0.5, 0.3] + 2 + rng.standard_t(2, size=150)
    stack = HedgedStackingCombiner(hedge=0).fit(P, y)
    errors = np.abs(y - stack.predict(P))
    limit = 2.5 * errors.mean()
    ridge = np.average(errors**2, weights=np.minimum(1, limit / errors)) / 0.2

    def loss(line):
        penalty = ridge * ((line[:3] - stack.weights_) ** 2).sum() / 2
        return huber(limit, y - P @ line[:3] - line[3]).sum() + penalty

    best = minimize(loss, np.zeros(4)).x
    np.testing.assert_allclose([*stack.coef_, stack.intercept_], best, atol=1e-3)
    convex = HedgedStackingCombiner(hedge=1).fit(P, y).predict(P)
    np.testing.assert_allclose(convex, SuperLearnerCombiner().fit(P, y).predict(P))
