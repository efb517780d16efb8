"""pomegranate's GeneralMixtureModel, where it is installed."""

from importlib.util import find_spec

AVAILABLE = find_spec("pomegranate") is not None

if AVAILABLE:
    import torch
    from pomegranate.distributions import Normal
    from pomegranate.gmm import GeneralMixtureModel

    torch.set_num_threads(1)


class Mixture:
    """Normal components with pomegranate's default search, in its default single precision."""

    def __init__(self, X, k):
        self.model = GeneralMixtureModel([Normal() for _ in range(k)], random_state=0).fit(_tensor(X))

    def score(self, X):
        return float(self.model.log_probability(_tensor(X)).double().mean())


def _tensor(X):
    return torch.as_tensor(X, dtype=torch.float32)
