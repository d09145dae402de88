"""The chart in docs/performance.md."""

from __future__ import annotations

from pathlib import Path

import matplotlib
from matplotlib.figure import Figure


def draw(ratios: dict[str, float], path: Path) -> None:
    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "sinter"})
    figure = Figure(figsize=(7, 0.8 + 0.24 * len(ratios)), layout="constrained")
    axes = figure.subplots()
    axes.bar_label(axes.barh(list(ratios), list(ratios.values()), color="#b5532a"), fmt="%.1f", padding=3)
    axes.axvline(1, color="black", linewidth=0.8)
    axes.set_ylim(len(ratios) - 0.4, -0.6)
    axes.set_xlabel("times as fast as the best of PyTorch, torch.compile and JAX")
    axes.spines[["top", "right"]].set_visible(False)
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)
