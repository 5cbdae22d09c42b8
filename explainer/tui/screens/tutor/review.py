"""The review screen, which asks a new question on each mistake that the learner has made."""

from random import Random

from explainer.document import Block, BulletList, Heading, Paragraph, Text, format_text
from explainer.tui.screens.tutor.round_screen import RoundScreen
from explainer.tutor.mistakes.search import MISTAKES
from explainer.tutor.worksheets.review import ReviewRound

_EMPTY_MESSAGE = (
    "Everybody makes mistakes, and they are worth learning from. When you make one of the usual "
    "ones in a lesson, in practice or in checking your work, it is noted here, and you get a new "
    "question on it."
)


class ReviewScreen(RoundScreen[ReviewRound]):
    """Removes a mistake from the progress once its exercise is solved unaided."""

    ABOUT = (
        "Each question is new, and is about a mistake that you made earlier. Get it right at the "
        "first try, with no hint, and that mistake leaves your list."
    )

    def on_mount(self) -> None:
        mistakes, style = self.app.progress.list_mistakes(), self.app.settings.style
        self._resolved_mistakes: set[str] = set()
        self.load_round(lambda: ReviewRound(mistakes, Random(), style))

    @property
    def heading(self) -> str:
        return "Review"

    def record_response(self, round: ReviewRound) -> None:
        super().record_response(round)
        for mistake in set(round.overcome_mistakes) - self._resolved_mistakes:
            self._resolved_mistakes.add(mistake)
            self.app.progress.resolve_mistake(mistake)

    def build_ending(self, round: ReviewRound) -> tuple[list[Block], Text, str]:
        blocks: list[Block] = [
            Heading(("That is the end of the review" if len(round) else "Nothing to review",), 3),
            Paragraph((round.score if len(round) else _EMPTY_MESSAGE,)),
        ]
        remaining = [
            mistake for mistake in self.app.progress.list_mistakes() if mistake in MISTAKES
        ]
        if remaining and len(round):
            blocks += [
                Paragraph(("Still on your list, for the next review:",)),
                BulletList(
                    tuple(format_text("{}. {}", *MISTAKES[mistake]) for mistake in remaining)
                ),
            ]
        elif len(round):
            blocks.append(Paragraph(("No mistake is left on your list. Well done!",), "good"))
        return blocks, (), "Press enter to close the review"

    def get_unsaved_changes_message(self) -> str:
        return ""  # each result is stored at once
