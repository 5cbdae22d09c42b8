"""Documents that a reader operates: sections, questions, and figures with controls.

Every state is precomputed, so a page only compares numbers and selects what to display.
"""

from dataclasses import dataclass
from typing import Literal, NamedTuple

from explainer.document import AnimationFrame, Block, Document, Text


@dataclass(frozen=True)
class Reply:
    """The feedback on one response. The verdict `neutral` is incorrect, but no mistake."""

    verdict: Literal["correct", "incorrect", "neutral"]
    blocks: tuple[Block, ...]
    figures: tuple[Block, ...] = ()  # the section's figures, redrawn for this response


class Slider(NamedTuple):
    """A control that selects one of the formatted `values`."""

    label: Text
    values: tuple[str, ...]


@dataclass(frozen=True)
class InteractiveFigure:
    """Frames that are played in order, or else selected by `sliders`, in row-major order."""

    frames: tuple[AnimationFrame, ...]
    initial_index: int = 0
    sliders: tuple[Slider, ...] = ()
    frame_blocks: tuple[tuple[Block, ...], ...] = ()  # displayed below each frame


@dataclass(frozen=True)
class ChoiceInput:
    """Options, with the reply to each. If `is_setting`, they are the values of a problem key."""

    label: Text
    choices: tuple[Text, ...]
    replies: tuple[Reply, ...]
    is_setting: bool = False


@dataclass(frozen=True)
class NumberInput:
    """A typed number. The first of `intervals`, as (low, high, reply), that contains it applies."""

    label: Text
    intervals: tuple[tuple[float, float, Reply], ...]
    default_reply: Reply


@dataclass(frozen=True)
class ArrayInput:
    """The entries of a vector or a matrix, in row-major order."""

    entries: tuple[NumberInput, ...]
    column_count: int


@dataclass(frozen=True)
class SliderInput:
    """A figure with sliders, and the reply to each of its frames."""

    figure: InteractiveFigure
    replies: tuple[Reply, ...]


type Input = ChoiceInput | NumberInput | ArrayInput | SliderInput
type Figure = Block | InteractiveFigure


@dataclass(frozen=True)
class QuestionBlock:
    """A question, which is solved when the response to every input is correct."""

    keys: tuple[str, ...]  # any one identifies it in stored progress; the first is preferred
    prompt: tuple[Block, ...]
    inputs: tuple[Input, ...]
    hints: tuple[tuple[Block, ...], ...]
    solution: tuple[Block, ...]
    follow_up: tuple[Figure, ...] = ()  # displayed once the question is finished
    is_prediction: bool = False  # if so, any response finishes it


@dataclass(frozen=True)
class Section:
    """One screen, with an address of its own."""

    title: str
    blocks: tuple[Figure, ...]
    figures: tuple[Figure, ...] = ()  # beside `blocks` on a wide screen
    questions: tuple[QuestionBlock, ...] = ()
    key: str = ""  # the source of its address; by default, `title` is


class Link(NamedTuple):
    """A reference to another InteractiveDocument, by its relative `url`."""

    url: str
    title: str
    summary: str = ""
    number: int | None = None
    progress_key: str = ""
    question_keys: tuple[tuple[str, ...], ...] = ()


@dataclass(frozen=True)
class InteractiveDocument(Document):
    """`blocks`, followed by titled groups of links, or by `sections` that appear one at a time."""

    sections: tuple[Section, ...] = ()
    link_groups: tuple[tuple[str, tuple[Link, ...]], ...] = ()
    progress_key: str = ""  # identifies the document in the browser's storage
    home_link: Link | None = None
    next_link: Link | None = None
    prints_solutions: bool = False  # whether a paper copy ends with the solutions
