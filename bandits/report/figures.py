"""Figures: one style, one colour for each algorithm, and a slider that needs no server."""

from base64 import b64encode
from collections.abc import Callable, Iterable
from html import escape
from io import BytesIO
from typing import Any

import matplotlib.pyplot as plt
from matplotlib.figure import Figure

from bandits._checks import integer, one_of
from bandits._display import NOT_MATHS
from bandits.report.output import format_number, running_cell, show

# From the colour-blind-safe palettes of Okabe and Ito, and of Paul Tol.
BLUE, ORANGE, GREEN, PINK = "#0072B2", "#E69F00", "#009E73", "#CC79A7"
SKY, VERMILION, INDIGO, WINE = "#56B4E9", "#D55E00", "#332288", "#882255"
OLIVE, RED, GREY, BLACK = "#999933", "#CC3311", "#888888", "#222222"

# There are more labels than safe colours, so labels that never meet in a figure share one.
_LABELS = {
    BLUE: ["Uniform", "Race", "union"],
    ORANGE: ["MOSS", "Track-and-Stop", "Lazy Track-and-Stop", "heuristic"],
    GREEN: ["UCB", "Top-two", "RAGE", "mixture"],
    PINK: ["Successive Rejects", "LinGapE (greedy)", "kaufmann-koolen"],
    SKY: ["XY-static", "garivier-kaufmann"],
    VERMILION: ["Linear top-two"],
    INDIGO: ["Sequential Halving", "XY-adaptive"],
    WINE: ["LinGapE"],
    OLIVE: ["LUCB", "LinGame"],
    RED: ["naive", "false"],
    GREY: ["XY-oracle"],
    BLACK: ["bound"],
}
_COLORS = {label: code for code, labels in _LABELS.items() for label in labels}


def color(label: str) -> str:
    """The colour of an algorithm or a stopping rule, or of a ``"bound"`` or a ``"false"`` one.

    Examples
    --------
    >>> from bandits.report import color
    >>> color("Uniform")
    '#0072B2'
    """
    return _COLORS[one_of("label", label, _COLORS)]


def use_style() -> None:
    """Draw all later figures in the book's style, and at double resolution in a notebook."""
    if running_cell() is not None:
        from matplotlib_inline.backend_inline import set_matplotlib_formats

        # Starting the inline backend overwrites some settings, so it must happen first.
        plt.get_backend()
        plt.install_repl_displayhook()
        set_matplotlib_formats("retina")
    cycle = [BLUE, ORANGE, GREEN, PINK, SKY, VERMILION, INDIGO, GREY, OLIVE, WINE]
    # Large type in a small figure stays legible when a phone shrinks it.
    plt.rc("figure", figsize=(6.2, 3.8), dpi=100, facecolor="white")
    plt.rc("figure.constrained_layout", use=True)
    plt.rc("font", size=11.5)
    plt.rc("axes", titlesize="medium", edgecolor="#555555", prop_cycle=plt.cycler(color=cycle))
    plt.rc("axes", grid=True, axisbelow=True)
    plt.rc("axes.spines", top=False, right=False)
    plt.rc("grid", color="#E6E6E6", linewidth=0.7)
    plt.rc("xtick", labelsize=10.5)
    plt.rc("ytick", labelsize=10.5)
    plt.rc("legend", fontsize=10.5, edgecolor="none")
    plt.rc("lines", linewidth=1.8, markersize=5)
    plt.rc("errorbar", capsize=2.5)
    plt.rc("image", cmap="cividis")


_SHOW_FRAME = (
    "const box = this.closest('.slider'), frames = box.querySelectorAll('img');"
    "frames.forEach((frame, i) => frame.style.display = i == this.value ? '' : 'none');"
    "const text = frames[this.value].dataset.value;"
    "box.querySelector('output').value = text; this.setAttribute('aria-valuetext', text);"
)


def slider(
    draw: Callable[[Any], Figure],
    values: Iterable[Any],
    *,
    label: str,
    fmt: str = ".3g",
    alt: str,
    caption: str,
    start: int = 0,
) -> None:
    """Display one figure for each of `values`, behind a slider.

    Parameters
    ----------
    draw : callable
        ``draw(value)`` returns a figure. Fixed axis limits keep the frames comparable.
    values : iterable of numbers
        Each frame adds some 70 kB to the page, so a dozen is plenty.
    label, fmt : str
        The slider reads "label = value", with the value in the format `fmt`.
    alt, caption : str
        Plain text: a description for those who cannot see the figure, and its caption.
    start : int
        The position in `values` of the frame that is shown first.
    """
    values = list(values)
    last = integer("the number of values", len(values), minimum=2) - 1
    start = integer("start", start, minimum=0, maximum=last)
    texts = [escape(format_number(value, fmt)) for value in values]
    frames = "".join(
        f"<img {_image_attributes(draw(value), shown=i == start)} "
        f'alt="{escape(alt)} ({escape(label)} = {text})" data-value="{text}">'
        for i, (value, text) in enumerate(zip(values, texts, strict=True))
    )
    html = (
        f'<figure class="slider {NOT_MATHS}">{frames}<div><label>'
        f'<input type="range" min="0" max="{last}" value="{start}" autocomplete="off" '
        f'aria-valuetext="{texts[start]}" oninput="{escape(_SHOW_FRAME)}"> '
        f"<span>{escape(label)} = <output>{texts[start]}</output></span></label></div>"
        f"<figcaption><p>{escape(caption)}</p></figcaption></figure>"
    )
    show({"text/html": html, "text/plain": f"[Figure with a slider for {label}] {caption}"})


def _image_attributes(figure: Figure, *, shown: bool) -> str:
    if not shown:
        figure.set_label("hidden frame")  # of which the book's build saves no PDF
    image = BytesIO()
    figure.savefig(image, format="png", dpi=2 * figure.dpi)
    plt.close(figure)
    width = round(figure.get_figwidth() * figure.dpi)
    source = f"data:image/png;base64,{b64encode(image.getvalue()).decode()}"
    style = "max-width: 100%" if shown else "max-width: 100%; display: none"
    return f'src="{source}" width="{width}" style="{style}"'
