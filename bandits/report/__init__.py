"""What a notebook needs to report its results: claims, quoted numbers, tables and figures."""

from bandits.report.claims import Claims
from bandits.report.figures import color, slider, use_style
from bandits.report.output import mean_and_error, quote, ratio_and_error, table

__all__ = [
    "Claims",
    "color",
    "mean_and_error",
    "quote",
    "ratio_and_error",
    "slider",
    "table",
    "use_style",
]
