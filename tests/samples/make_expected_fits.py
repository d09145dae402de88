"""Writes expected_fits.json: noisy points on each model of the fit sample, and SciPy's fit to them."""

import json
from pathlib import Path

import numpy as np
from scipy.optimize import least_squares

MODELS = {
    "decay": (lambda x, b: b[0] * np.exp(-b[1] * x) + b[2], [40, 0.15, -7]),
    "saturation": (lambda x, b: b[0] * (1 - np.exp(-b[1] * x)), [90, 0.06]),
    "logistic": (lambda x, b: b[0] / (1 + np.exp(b[1] - b[2] * x)), [60, 5, 0.3]),
    "peak": (lambda x, b: b[0] / b[1] * np.exp(-0.5 * ((x - b[2]) / b[1]) ** 2), [80, 2.5, 27]),
    "two-peaks": (
        lambda x, b: b[0] * np.exp(-b[1] * x)
        + b[2] * np.exp(-(((x - b[3]) / b[4]) ** 2))
        + b[5] * np.exp(-(((x - b[6]) / b[7]) ** 2)),
        [50, 0.08, 30, 12, 3, 45, 29, 4],
    ),
}


def fit(model, truth, random):
    x = np.arange(1, 38)
    y = np.round(model(x, truth) + random.normal(0, 0.5, x.size), 2)
    found = least_squares(lambda b: model(x, b) - y, truth, jac="cs", xtol=1e-15, ftol=1e-15, gtol=1e-15)
    squares = 2 * found.cost
    covariance = np.linalg.inv(found.jac.T @ found.jac) * squares / (x.size - len(truth))
    return {
        "y": y.tolist(),
        "start": ",".join(f"{0.85 * b:g}" for b in truth),
        "parameters": found.x.tolist(),
        "standard_errors": np.sqrt(np.diag(covariance)).tolist(),
        "residual_sum_of_squares": squares,
    }


random = np.random.default_rng(0)
lines = [f'"{name}": {json.dumps(fit(*model, random))}' for name, model in MODELS.items()]
Path(__file__).with_name("expected_fits.json").write_text("{" + ",\n".join(lines) + "}\n")
