"""How well a value suits a parameter. Their types must agree, and the more their words agree too, the better."""

import re
from dataclasses import dataclass
from functools import cached_property

from toten.phases.small import signs
from toten.phases.small.clues import Clues
from toten.phases.small.signs import Sign, Signs, those
from toten.phases.small.terms import NUMERIC, Parameter, Terms, form_of
from toten.phases.small.values import Value
from toten.phases.small.words import GENERIC, KEYS, MONEY, NAME, NO_WORDS, alike, is_year, words
from toten.tools.shape import Shape

_EXAMPLE_CHARS = 200
_A_PART = r"half|third|quarter|part\w*|less|minus|except|per ?cent"
_SUPPORT = (signs.RIGHT_FORM, signs.KIND_AGREES, signs.LISTED, signs.NAME_FOR_A_NAME)
_MISFITS = (signs.WRONG_FORM, signs.NAME_FOR_A_KEY, signs.KIND_IS_ANOTHERS, signs.NOT_LISTED)

Link = dict[Sign, object]


@dataclass(frozen=True)
class Argument:
    parameter: Parameter
    value: Value
    link: list[Sign]

    @property
    def is_sure(self) -> bool:
        """Whether a name, a description or an example says that the value goes here."""
        return signs.GUESSED not in self.link and (signs.UNSUPPORTED not in self.link or self.value.is_number)

    def signs(self, clues: Clues, terms: Terms, has_held: bool) -> Signs:
        """A tool that found something for a key has proved the link. One that calculates takes any number."""
        parameter, where = self.parameter, f"{terms.alias}({self.parameter.alias}={self.value.source})"
        is_key = not self.value.is_number or terms.is_key(parameter)
        proved = signs.GUESS_HAS_HELD if signs.GUESSED in self.link else signs.HAS_HELD
        link = [proved] if has_held and is_key else self.link
        option = [] if parameter in terms.required else [signs.OPTION]
        said = clues.covered(NO_WORDS, parameter.own | parameter.described - terms.fields)
        return said | those(where, dict.fromkeys([*link, *option], True))


class Links:
    def __init__(self, clues: Clues) -> None:
        self._clues = clues
        self._known: dict[object, list[Sign] | None] = {}

    def between(self, value: Value, terms: Terms, parameter: Parameter) -> list[Sign] | None:
        """The signs of passing a value to a parameter, or `None` if that makes no sense."""
        kind = (value.origin, value.label, value.shape.kinds, value.is_unseen)
        key = (parameter, kind, value.calls[-1:], str(_example(value)))
        if key not in self._known:
            link = self._link(value, terms, parameter)
            self._known[key] = [sign for sign, holds in link.items() if holds] if link else None
        return self._known[key]

    def leads_on(self, value: Value) -> bool:
        """Whether a value is a key by which some other tool looks a thing up."""
        links = (self.between(value, *each) for each in self._keys if each[0] not in value.calls[-1:])
        return any(link and (signs.GUESSED not in link or signs.EXAMPLE_AGREES in link) for link in links)

    @cached_property
    def _keys(self) -> list[tuple[Terms, Parameter]]:
        tools = self._clues.tools.values()
        return [(terms, terms.required[0]) for terms in tools if len(terms.required) == 1 and not terms.is_conversion]

    def _link(self, value: Value, terms: Terms, parameter: Parameter) -> Link | None:
        if value.origin == "context" and (terms.alias, parameter.alias, value.label) in self._clues.sketch.passed:
            return {signs.AS_SKETCHED: True, signs.RIGHT_FORM: True}
        if not _fits(value.shape, parameter.shape):
            return None
        judge = self._literal if value.origin == "literal" else self._unseen if value.is_unseen else self._result
        if not (link := judge(value, terms, parameter)):
            return None
        is_a_guess = link.get(signs.GUESSED) and not link.get(signs.EXAMPLE_AGREES) and not value.is_unseen
        is_unasked = link.get(signs.UNSUPPORTED) and not link.get(signs.AS_SKETCHED)
        if terms.may_change_things and (is_a_guess or is_unasked or any(map(link.get, _MISFITS))):
            return None
        # A number is some other record's key too, so a look-up that finds something would prove nothing.
        is_anothers = link.get(signs.KIND_IS_ANOTHERS) or link.get(signs.MEANT_FOR_ANOTHER)
        if is_anothers and (value.is_number or value.label.isdecimal()) and terms.is_key(parameter):
            return None
        return None if is_a_guess and parameter not in terms.required else link

    def _literal(self, value: Value, terms: Terms, parameter: Parameter) -> Link | None:
        clues, text = self._clues, value.label
        if parameter.choices and value.whole_seen not in parameter.choices:
            return None
        kind, meaning = clues.question.kind_of(text), parameter.about | parameter.described
        agrees = alike(kind, meaning) or (is_year(text) and "year" in meaning)
        passed = [_squeezed(str(each)) for *to, each in clues.sketch.passed if to == [terms.alias, parameter.alias]]
        others = (other for each in clues.tools.values() for other in each.required if other is not parameter)
        is_an_amount = value.is_number and not (agrees or terms.is_key(parameter))
        link = self._by_form(text, parameter) | {
            signs.LITERAL: True,
            signs.FIGURE_FOR_TEXT: text.isdecimal() and not value.is_number,
            signs.KIND_AGREES: agrees,
            signs.KIND_IS_ANOTHERS: not agrees and any(alike(kind, other.about) for other in others),
            signs.LISTED: text.casefold() in parameter.listed or value.has(signs.NAMES_A_CHOICE, signs.DOCUMENTED),
            signs.NOT_LISTED: parameter.listed and text.casefold() not in parameter.listed,
            signs.NAME_FOR_A_NAME: parameter.is_name and not _is_an_id(text),
            signs.AS_SKETCHED: any(each and each in _squeezed(text) for each in passed),
            signs.KEY_AS_A_NUMBER: is_an_amount and clues.is_an_id(text),
        }
        return link | {signs.UNSUPPORTED: not any(map(link.get, _SUPPORT))}

    def _by_form(self, text: str, parameter: Parameter) -> Link:
        forms = parameter.forms.union(
            *(other.forms for _, other in self._keys if other.name == parameter.name and other.own - GENERIC)
        )
        form, is_id = form_of(text), _is_an_id(text)
        is_anothers = any(form in other.forms for _, other in self._keys)
        return {
            signs.RIGHT_FORM: form in forms,
            signs.WRONG_FORM: form not in forms and (forms or is_anothers),
            signs.NAME_FOR_A_KEY: not is_id and parameter.is_key and not forms,
            signs.ID_FOR_A_NAME: is_id and parameter.is_name and " " not in text,
        }

    def _as_ordered(self, value: Value, terms: Terms, parameter: Parameter) -> Sign | None:
        """An effect's amount that the sketch passes, or a sum of money that the goal names or wants in full."""
        question = self._clues.question
        if not (terms.may_change_things and value.is_number) or value.is_key or terms.is_key(parameter):
            return None
        is_sketched = (terms.alias, parameter.alias, value.label) in self._clues.sketch.passed
        is_meant = alike(value.name, question.words) or question.says("full|fully|whole|entire")
        is_money = value.name & MONEY and parameter.own & MONEY and is_meant
        return signs.DESCRIPTION_AGREES if (is_sketched or is_money) and not question.says(_A_PART) else None

    def _unseen(self, value: Value, terms: Terms, parameter: Parameter) -> Link | None:
        if not value.calls or value.calls[-1] is terms or parameter not in terms.required:
            return None
        spoken = alike(parameter.about | parameter.described, value.calls[-1].described - value.calls[-1].subject)
        return {signs.UNSEEN_MAY_AGREE: True, signs.GUESSED: not spoken, signs.SOURCE_SPEAKS_OF_IT: not spoken}

    def _result(self, value: Value, terms: Terms, parameter: Parameter) -> Link | None:
        agreement, example = _agreement(value, parameter) or self._as_ordered(value, terms, parameter), _example(value)
        if value.is_number and not parameter.shape.kinds and not (value.is_key or agreement is signs.NAMES_AGREE):
            return None
        by_form = self._by_form(example, parameter) if isinstance(example, str) else {}
        by_form[signs.EXAMPLE_AGREES] = by_form.pop(signs.RIGHT_FORM, False) or str(example) in parameter.listed
        if isinstance(example, str) and example in self._clues.question.mentions and value.calls:
            return None  # the literal itself is shorter
        if agreement and value.origin != "field":
            return {**by_form, signs.DESCRIPTION_AGREES: True}
        if agreement:
            shared = alike(value.name - GENERIC, parameter.own | parameter.described)
            return {**by_form, agreement: True, signs.SAME_WORDS: len(shared) > 1}
        if not value.is_plain or parameter.choices or "boolean" in value.shape.kinds:
            return None
        source = value.calls[-1].described - value.calls[-1].subject if value.calls else frozenset()
        return by_form | {
            signs.GUESSED: True,
            signs.GUESSED_NUMBER: value.is_number,
            signs.GUESSED_QUANTITY: value.is_number and not terms.is_key(parameter) and not terms.is_conversion,
            signs.SOURCE_SPEAKS_OF_IT: alike(parameter.about | parameter.described, source),
            signs.MEANT_FOR_ANOTHER: any(_agreement(value, other) for _, other in self._keys),
            signs.NAME_FOR_A_KEY: by_form.get(signs.NAME_FOR_A_KEY) or (value.name & NAME and parameter.is_key),
            signs.KEY_AS_A_NUMBER: value.is_number and value.is_key and parameter.is_quantity,
        }


def _agreement(value: Value, parameter: Parameter) -> Sign | None:
    called = value.name
    if not _fits(value.shape, parameter.shape) or (called & NAME and parameter.is_key):
        return None
    if called & KEYS and (parameter.own & NAME or parameter.is_quantity):
        return None
    is_a_bare_figure = value.origin != "field" or (parameter.is_key and not called & KEYS)
    if value.is_number and is_a_bare_figure and not parameter.shape.kinds:
        return None
    meaning = (called - GENERIC) or (value.owner if called & parameter.own or called & KEYS else frozenset())
    if alike(meaning, parameter.about) or value.label == parameter.name:
        return signs.NAMES_AGREE
    if value.origin == "field" and value.label[:1] == parameter.name:  # as `h` stands for the height
        return signs.DESCRIPTION_AGREES
    is_described = alike(meaning | words(value.shape.description), parameter.about | parameter.described)
    return signs.DESCRIPTION_AGREES if is_described else None


def _fits(given: Shape, wanted: Shape) -> bool:
    """Whether a value is of the very type that is wanted, as far as either is known."""
    kinds = (wanted.kinds | ({"integer"} if "number" in wanted.kinds else set())) or NUMERIC | {"string"}
    return given.is_open or bool(given.kinds & kinds - {"null"})


def _example(value: Value) -> object:
    example = value.seen[0] if value.seen and value.is_plain else None
    return example[:_EXAMPLE_CHARS] if isinstance(example, str) else example


def _is_an_id(text: str) -> bool:
    return text.isupper() or any(map(str.isdigit, text))


def _squeezed(text: str) -> str:
    return re.sub(r"\W", "", text).casefold()
