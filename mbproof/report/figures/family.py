"""A family over θ: its log-Perron root, mean, stationary law and rate function."""

from collections.abc import Mapping, Sequence
from typing import Any

from mbproof.report.figures.style import plain

Numbers = Sequence[float]
_MAX_LEGEND = 7


def draw_family(
    figure: Any,
    thetas: Numbers,
    log_perron: Numbers,
    means: Numbers,
    rates: Numbers,
    laws: Mapping[str, Numbers],
    mean_range: Numbers,
) -> None:
    """`laws` has a curve for each state, by its name. Every curve has a value for each θ."""
    (perron, mean), (law, rate) = figure.subplots(2, 2)
    perron.plot(thetas, log_perron)
    mean.plot(thetas, means)
    for end in mean_range:
        mean.axhline(end, color="0.6", linewidth=0.7, linestyle=":")
    for state, shares in laws.items():
        law.plot(thetas, shares, label=plain(state))
    if len(laws) <= _MAX_LEGEND:
        law.legend(title="state", loc="center left", bbox_to_anchor=(1, 0.5), handlelength=1)
    rate.plot(means, rates, marker="o" if mean_range[0] == mean_range[1] else "")
    perron.set(xlabel=r"$\theta$", ylabel=r"$A(\theta)$")
    mean.set(xlabel=r"$\theta$", ylabel=r"$\mu(\theta)$")
    law.set(xlabel=r"$\theta$", ylabel=r"$\pi_\theta(x)$")
    rate.set(xlabel=r"$\mu$", ylabel=r"$A^*(\mu)$")
