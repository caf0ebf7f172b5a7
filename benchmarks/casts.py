"""Train casts with default settings, and play their exports on unseen seeds.

python benchmarks/casts.py SUITE [--seeds 0 1 2]
"""

from harness import cost, headline, options, trained, unseen_figures
from records import record

PARTS = ("dynamic_scale", "soft_bound", "successor_entropy", "successor_mean")
SHORT_WALKER = "budget.steps=300000"

# Suite: {row: (config, overrides)}
SUITES: dict[str, dict[str, tuple[str, ...]]] = {
    "racer": {"racer": ("samples/racer.yaml",)},
    "contact": {"contact": ("benchmarks/contact.yaml",)},
    "floors": {f"racer-floor-{x}": ("samples/racer.yaml", f"cast.quality_floor={x}") for x in (0.9, 0.7, 0.5)},
    "sizes": {f"racer-size-{n}": ("samples/racer.yaml", f"cast.size={n}") for n in (2, 32)},
    "racer-rivals": {
        "racer-no-diversity": ("samples/racer.yaml", "algorithm.diversity=0"),
        "racer-domino": ("samples/racer.yaml", "algorithm.name=domino"),
    },
    "racer-ablations": {f"racer-no-{part}": ("samples/racer.yaml", f"algorithm.{part}=false") for part in PARTS},
    "walker": {"walker": ("samples/walker.yaml",)},
    "walker-no-diversity": {"walker-no-diversity": ("samples/walker.yaml", "algorithm.diversity=0")},
    "walker-ablations": {
        "walker-short": ("samples/walker.yaml", SHORT_WALKER),
        "walker-short-domino": ("samples/walker.yaml", SHORT_WALKER, "algorithm.name=domino"),
        **{f"walker-short-no-{p}": ("samples/walker.yaml", SHORT_WALKER, f"algorithm.{p}=false") for p in PARTS},
    },
    "ant": {"ant": ("samples/ant.yaml",)},
    "arena-adap": {
        "arena-adap": ("samples/arena.yaml", "algorithm.name=adap", "budget.steps=4000000", "env.copies=64")
    },
}


def measure(name: str, seeds: list[int], config: str, *overrides: str) -> None:
    peaks = []
    for seed in seeds:
        cast = trained(name, seed, config, *overrides)
        figures = unseen_figures(cast)
        duplicates = sum(character.duplicate_of is not None for character in cast.figures.characters)
        traits = {trait: sorted(each.traits[trait] for each in figures.characters) for trait in cast.config.traits}
        whole = headline(figures) | {"duplicates": duplicates, "seconds": cost(cast)["seconds"]}
        record("casts", name, whole, seed, sorted_traits=traits)
        peaks.append(cost(cast)["megabytes"])
    record("memory", name, {"peak_megabytes": max(peaks)})


def main() -> None:
    parser = options(__doc__)
    parser.add_argument("suite", choices=SUITES)
    parser.add_argument("--row", help="only this row of the suite")
    arguments = parser.parse_args()
    for name, row in SUITES[arguments.suite].items():
        if arguments.row in (None, name):
            measure(name, arguments.seeds, *row)


if __name__ == "__main__":
    main()
