"""Checks what a model answered, and cuts its words down to plain lines that fit a report."""

from pydantic import TypeAdapter, ValidationError

from supervisor.core.events import SecondOpinion
from supervisor.core.text import one_line
from supervisor.core.verdicts import Opinion

OBSTACLE_WIDTH = 300
ITEM_WIDTH = 200
MOST_TRIED, MOST_CAUSES, MOST_OPTIONS = 4, 2, 2

_OBJECT = TypeAdapter(dict[str, object])
_OPINION = TypeAdapter(Opinion)


def read_answer(text: str) -> SecondOpinion:
    """Reads the one JSON object in a text. Models often put it in a code fence, and give null for what they omit."""
    try:
        fields = _OBJECT.validate_json(text[text.find("{") : text.rfind("}") + 1])
        given = _OPINION.validate_python({name: value for name, value in fields.items() if value is not None})
    except ValidationError as error:
        first = error.errors()[0]
        what = f"its answer has no valid {first['loc'][0]}" if first["loc"] else "its answer is not one JSON object"
        return SecondOpinion(problem=what)
    opinion = Opinion(
        verdict=given.verdict,
        obstacle=one_line(given.obstacle, OBSTACLE_WIDTH),
        tried=_lines(given.tried, MOST_TRIED),
        causes=_lines(given.causes, MOST_CAUSES),
        options=_lines(given.options, MOST_OPTIONS),
    )
    return SecondOpinion(opinion)


def _lines(texts: tuple[str, ...], most: int) -> tuple[str, ...]:
    return tuple(filter(None, (one_line(text, ITEM_WIDTH) for text in texts)))[:most]
