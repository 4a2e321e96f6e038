"""A bar chart of speed ratios, as SVG."""

from pathlib import Path

from matplotlib import rc_context
from matplotlib.figure import Figure

Series = dict[str, dict[str, float]]  # by legend entry, then by row; a row may be absent
COLOURS = ("#1f6fb5", "#e08a1e")


def save_ratios(panels: dict[str, Series], rows: list[str], caption: str, path: Path) -> None:
    """One panel for each title in `panels`, side by side, with a line at 1."""
    size = (2.5 + 3.5 * len(panels), 1.4 + 0.42 * len(rows))
    figure = Figure(figsize=size, layout="constrained")
    grid = figure.subplots(1, len(panels), sharex=True, sharey=True, squeeze=False)[0]
    for axes, (title, series) in zip(grid, panels.items(), strict=True):
        height = 0.8 / len(series)
        for index, (name, ratios) in enumerate(series.items()):
            places = [rows.index(row) - 0.4 + (index + 0.5) * height for row in ratios]
            bars = axes.barh(
                places, list(ratios.values()), height, label=name, color=COLOURS[index]
            )
            axes.bar_label(bars, fmt="%.2f", padding=2, fontsize=8)
        axes.axvline(1, color="0.4", linewidth=0.8, zorder=0)
        axes.set_title(title, fontsize=10)
        axes.margins(x=0.15)
        axes.spines[["top", "right"]].set_visible(False)
    grid[0].set_yticks(range(len(rows)), rows)
    grid[0].set_ylim(len(rows) - 0.5, -0.5)
    legend = grid[0].get_legend_handles_labels()
    figure.legend(*legend, loc="outside upper center", ncols=2, frameon=False)
    figure.supxlabel(caption, fontsize=10)
    # Text stays text, and the same figures give the same file.
    with rc_context({"svg.fonttype": "none", "svg.hashsalt": "isonnx"}):
        figure.savefig(path, metadata={"Date": None})
