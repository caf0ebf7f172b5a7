"""Draw worst quality against spread from the results of casts.py: python benchmarks/plot.py"""

from matplotlib.figure import Figure
from records import ROOT, load

GAMES = {"racer": "Racer, four characters", "walker": "Walker2d-v5, six characters", "ant": "Ant-v5, six characters"}
# The first part of a run's name that matches: (label, colour, marker)
KINDS = {
    "no-diversity": ("no diversity reward", "#777777", "s"),
    "domino": ("DOMiNO", "#d55e00", "^"),
    "-no-": ("DUPLEX less one part", "#56b4e9", "x"),
    "floor": ("DUPLEX, floors 0.9, 0.7 and 0.5", "#009e73", "D"),
    "short": ("DUPLEX, short budget", "#cc79a7", "o"),
    "": ("DUPLEX", "#0050a0", "o"),
}


def main() -> None:
    figure = Figure(figsize=(12, 4), dpi=90, layout="constrained")
    legend = {}
    for axes, (game, title) in zip(figure.subplots(1, len(GAMES), sharey=True), GAMES.items(), strict=True):
        for row in load("casts"):
            if row.name.startswith(game) and "size" not in row.name:
                label, colour, marker = next(kind for part, kind in KINDS.items() if part in row.name)
                point = row.figures["spread"], row.figures["worst_quality"]
                legend[label] = axes.scatter(*point, color=colour, marker=marker)
        axes.axhline(0.8, color="#999999", linestyle=":")
        axes.set(title=title, xlabel="spread", xlim=(0, 1.05 * axes.get_xlim()[1]))
    figure.axes[0].set_ylabel("worst quality")
    figure.legend(legend.values(), legend, loc="outside lower center", ncols=len(legend), frameon=False)
    figure.savefig(ROOT / "docs/quality-and-spread.png")


if __name__ == "__main__":
    main()
