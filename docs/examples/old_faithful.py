"""Split Old Faithful's eruptions into short and long ones with both estimators, and save a picture."""

from matplotlib.figure import Figure

from distopt_sklearn import EMGMM, EvolutionaryGMM
from distopt_sklearn.datasets import load_old_faithful
from distopt_sklearn.plotting import MixtureDisplay

X = load_old_faithful().eruptions
models = {
    "EvolutionaryGMM: fitted to separate the groups": EvolutionaryGMM(2, random_state=0),
    "EMGMM: maximum likelihood": EMGMM(2, random_state=0),
}

figure = Figure(figsize=(10, 3.8), layout="constrained")
for ax, (title, model) in zip(figure.subplots(1, 2, sharey=True), models.items(), strict=True):
    model.fit(X)
    print(f"{model.summary()}\n\nEruptions longer than {model.boundaries_[0]:.2f} minutes are the long group.\n\n")
    MixtureDisplay.from_estimator(model, X, ax=ax)
    ax.set(title=title, xlabel="Duration of the eruption (minutes)")

figure.savefig("old_faithful.png", dpi=110)
print("Saved old_faithful.png in the current directory.")
