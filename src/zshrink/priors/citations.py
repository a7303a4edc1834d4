"""The published mixtures on the signal-to-noise ratio, with their sources, as data."""

from typing import NamedTuple

_BEAR = "BEAR (van Zwet, Gelman & Więcek 2026)"


class Citation(NamedTuple):
    """A mixture's weights, means and SDs, the corpus that it describes, and its source."""

    components: tuple[list[float], float | list[float], list[float]]
    corpus: str
    source: str
    selection_corrected: bool = False


CITATIONS = {
    "cochrane": Citation(
        ([0.32, 0.31, 0.30, 0.07], 0, [0.61, 1.42, 2.16, 5.64]),
        "23,551 randomised trials in Cochrane reviews",
        "van Zwet, Schwab & Senn 2021, doi 10.1002/sim.9173",
    ),
    "cochrane-signed": Citation(
        ([0.46, 0.08, 0.46], [-0.25, -0.76, -0.13], [0.75, 5.30, 1.94]),
        "trials in Cochrane reviews, with their signs as coded there",
        'van Zwet 2021, "Default informative priors for effect sizes: Where do they come from?"',
    ),
    "cochrane-replication": Citation(
        ([0.33, 0.31, 0.30, 0.06], [-0.28, -0.22, -0.25, -1.05], [0.78, 1.25, 2.37, 5.85]),
        "trials in Cochrane reviews, with their signs, fitted for planning replications",
        "van Zwet & Goodman 2022, PMID 35396714, as listed in Empirikos.jl",
    ),
    "psychology": Citation(
        ([0.57, 0.43], 0, [0.7, 4.0]),
        "86 replications of psychology experiments",
        "van Zwet & Gelman 2022, arXiv 2011.15037, as listed in Empirikos.jl",
    ),
    "ecology": Citation(
        ([0.209287, 0.174884, 0.428297, 0.187532], 0, [2.318846, 0.001816, 2.361723, 8.414546]),
        "88,218 estimates in ecology and evolution",
        "Yang, van Zwet, Ignatiadis & Nakagawa 2024",
    ),
    "trial-registries": Citation(
        ([0.3511, 0.4115, 0.1972, 0.0403], 0, [0.009, 1.7409, 5.4987, 34.6549]),
        "results in ClinicalTrials.gov and the EU Clinical Trials Register",
        _BEAR,
        selection_corrected=True,
    ),
    "education": Citation(
        ([0.2738, 0.5197, 0.1856, 0.0209], 0, [0.0236, 1.7641, 4.8004, 286.74]),
        "education studies in the What Works Clearinghouse",
        _BEAR,
        selection_corrected=True,
    ),
    "economics": Citation(
        ([0.0678, 0.7045, 0.1634, 0.0643], 0, [2.0237, 2.0253, 5.8818, 18.5294]),
        "Askarov and colleagues' collection of estimates in economics",
        _BEAR,
        selection_corrected=True,
    ),
    "psychotherapy": Citation(
        ([0.7664, 0.2041, 0.0171, 0.0124], 0, [1.9409, 3.7924, 3.8017, 7.3078]),
        "psychotherapy trials in Metapsy",
        _BEAR,
        selection_corrected=True,
    ),
}
