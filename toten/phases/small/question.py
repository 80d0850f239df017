"""A goal, read for the things that it names, what it asks for, and what it wants done with them."""

import re
from functools import cached_property

from toten.phases.notes import counts
from toten.phases.small.words import FILLER, GENERIC, MONEY, NO_WORDS, Words, stems, whole, words

_FIGURE = r"(?<![\w-])-?\d{1,3}(?:,\d{3})+(?:\.\d+)?\b|(?<!\S)-\d+(?:\.\d+)?\b"
_TOKEN = re.compile(rf"{_FIGURE}|[#@]?\w(?:[\w.@/:+-]*\w)?|['’]s\b|[^\w\s]")
_QUOTED = re.compile(r"(?<!\w)[\"“'‘]([^\"”\n]{1,200}?)[\"”'’](?!\w)")
_ALTERNATIVES = re.compile(r"[,:] (?:the )?([a-z]+) or (?:the )?([a-z]+)\?")
_TITLES = ("Mr", "Mrs", "Ms", "Miss", "Dr", "I")
_READ_CHARS = 4000

_LESSER = "low|small|cheap|few|short|light|earli|slow|near|clos|young"
_CUES = {
    "+": r"add|added|plus|sum|combined|together|altogether|total|both|including|between them",
    "-": r"subtract|minus|difference|than|left|remain\w*|still|spare|free|short|after|un\w{3,}",
    "*": r"multipl\w+|times|total|worth|whole|in all",
    "/": r"divided?|ratio|per|each|share|split",
    ">": rf"more|most|over|above|greater|(?!{_LESSER})\w+er(?= than|,|:)",
    "<": rf"less|under|below|(?:{_LESSER})er",
    "len": r"how many|number of(?= (?!the )\w+)|count",
    "sum": r"total|sum|combined|altogether|add up|in all|across",
    "mean": r"average|mean",
    "max": rf"most|top|maximum|best|(?!{_LESSER}|inter|requ|inv|sugg)\w{{3,}}est",
    "min": rf"least|minimum|(?:{_LESSER}|old)est",
    "first": r"first|next|opens|opening|earliest",
    "last": r"last|latest|newest|recent|final",
}
"""The words by which a goal asks for each operation."""

_OUTRIGHT = words("plus sum added minus subtract difference than times multiply multiplied divided average")

_MEASURES = {
    r"how old|older|younger|oldest|youngest": "age",
    r"heav(?:y|ier|iest)|light(?:er|est)|weighs?": "weight mass kg",
    r"how (?:tall|high)|taller|tallest": "height",
    r"how long|longer|longest|shorter|shortest": "length duration minutes hours days",
    r"how many": "count size quantity",
    r"how (?:warm|hot|cold)": "temperature",
    r"how deep": "depth",
    r"how wide": "width",
    r"how far": "distance km miles",
    r"how (?:big|large)|bigger|larger|biggest|largest": "size area",
    r"how fast|faster|fastest": "speed",
    r"costs?|cheap\w*|expensive|charged?|how much (?:is|are|was|does|do|would|will)": " ".join(MONEY),
    r"(?:kind|sort) of": "type kind category",
    r"when": "date year time day",
    r"where": "location place address city town",
}
"""What a field may be called, for the everyday words that ask for a measure."""

_OPENING = r"\b(?:what|which|who|whose|how (?:many|much)|(?:tell|give|show) me|find|get|check|look up)\b"
_LEAD_IN = r"^(?:['’]s|\W|\b(?:is|are|was|were|the|(?:kind|type|sort) of)\b)+"
_BOUNDARY = (
    r"\b(?:of|for|in|at|on|to|by|from|with|that|which|where|who|do|does|did|is|are|was|were|has|have|will|would)\b"
)


class Question:
    """`vocabulary` holds the words of the tools' schemas, which are no names even if they have a capital."""

    def __init__(self, goal: str, vocabulary: Words) -> None:
        self.text = goal[:_READ_CHARS]
        self._tokens: list[str] = _TOKEN.findall(self.text)
        self._vocabulary = vocabulary
        self.stems = stems(self.text)
        alternatives = next(iter(_ALTERNATIVES.findall(self.text)), ())
        self.mentions = list(dict.fromkeys([*_QUOTED.findall(self.text), *self._names(), *alternatives]))
        """Names, ids and figures."""
        self._plain = re.sub("|".join(map(whole, self.mentions)) or "$", "§", self.text)
        self.words = words(self._plain)
        self.counts = counts(self._plain)
        """The numbers that it spells out in words, other than in a name."""
        self.cues = {cue: words(" ".join(said)) for cue, pattern in _CUES.items() if (said := self._find(pattern))}
        """The operations that the goal may ask for, each with the words that do so."""
        self.measures = NO_WORDS.union(*(words(names) for pattern, names in _MEASURES.items() if self.says(pattern)))

    def spells_out(self, operation: str) -> bool:
        return bool(self.cues.get(operation, NO_WORDS) & _OUTRIGHT)

    def after_percentage(self, figure: str) -> str | None:
        """The word after a figure that is a percentage, as "of" in "15% of 80"."""
        found = re.search(rf"{whole(figure)} ?(?:%|per ?cent)\W*(\w*)", self.text)
        return found[1] if found else None

    def orders(self, names: Words) -> bool:
        """Whether a sentence of the goal opens with one of these words, as an order does."""
        verbs = re.findall(r"(?i)(?:^|[.!?] |\bplease |\b(?:can|could|would) you )(?:please )?(?=(\w+))", self.text)
        is_a_question = self.text.rstrip().endswith("?") and not self.says("(?:can|could|would) you|please")
        return bool(words(" ".join(verbs)) & names) and not is_a_question

    def says(self, pattern: str) -> bool:
        return bool(self._find(pattern))

    def _find(self, pattern: str) -> list[str]:
        return re.findall(rf"\b(?:{pattern})\b", self._plain, re.IGNORECASE)

    @cached_property
    def focus(self) -> Words:
        """The words for what is asked: "colour" in "What is the colour of X?", "What is X's colour?" and so on."""
        sentences = re.split(r"(?<=[.?!:;]) ", self._plain.lower())
        opened = next((found for each in reversed(sentences) if (found := re.search(f"{_OPENING}(.*)", each))), None)
        rest = re.sub(_LEAD_IN, "", opened[1] if opened else "")
        if re.match(r"(?:do|does|did|will|would)\b", rest):
            return words(re.findall(r"\w+", re.split(r"\b(?:in|for|at|on|per|to|from|with)\b", rest)[0])[-1])
        return words(re.split(r"['’]s\b", re.split(_BOUNDARY + r"|[(,]", rest)[0])[-1].strip(" §").split("§")[0])

    @cached_property
    def unit(self) -> Words:
        """The words that may be a unit: "miles" in "How far is it in miles?"."""
        return words(" ".join(re.findall(r"\b(?:in|into|to|many) ([\w/]+)", self._plain)))

    @cached_property
    def allows_a_negative(self) -> bool:
        """Whether the goal itself says what to subtract from what."""
        return self.says(r"minus|subtract\w*")

    @cached_property
    def asks_for_a_fact(self) -> bool:
        return re.match(r"(?i)\W*(what|which|who|whose|when|where|how)\b(?!.*\byour?\b)", self.text) is not None

    @cached_property
    def asks_for_a_number(self) -> bool:
        return self.says(r"how (?:many|much|old|long|far|heavy|tall|big|large|fast|deep|wide|high|warm|hot|cold)")

    @cached_property
    def asks_for_a_person(self) -> bool:
        return re.search(r"(?i)(?:^|[.?!,] |me |out )who\b", self.text) is not None

    @cached_property
    def asks_for_a_time(self) -> bool:
        return re.search(r"(?i)(?:^|[.?!,] )when\b|\b(?:what|which) (?:time|year|date|day)\b", self.text) is not None

    @cached_property
    def asks_yes_or_no(self) -> bool:
        return re.match(r"(?i)\W*(?:is|are|was|were|does|did|has)\b(?!.* or )", self.text) is not None

    @cached_property
    def asks_for_several(self) -> bool:
        return self.says(r"are|were|all|each|every|list|names|(?:what|which|the|its|their|s) \w+[^s ]s")

    @cached_property
    def asks_for_two_things(self) -> bool:
        return self.says(
            r"(?:wh\w+|how)\b.* and (?:wh(?:at|ich|o|ere|en)|how)|(?:what are|give|give me) the \w+ and (?:the )?\w+"
        )

    @property
    def plain_names(self) -> list[str]:
        """Words that the tools do not know, and that may name something although no capital says so."""
        known = self._vocabulary.union(FILLER, self.focus, words(" ".join(self.mentions)), *self.cues.values())
        return [each for each in self._tokens if each.isalpha() and each[2:] and not {*stems(each)} <= known]

    @cached_property
    def kinds(self) -> Words:
        """The words that only say what the mentions are."""
        return NO_WORDS.union(*map(self.kind_of, self.mentions)) - self.focus

    def kind_of(self, mention: str) -> Words:
        """The words beside a mention that say what it is, as in "order 7", "the ship named X" or "3 nights"."""
        tokens, own = [token.casefold() for token in self._tokens], _TOKEN.findall(mention.casefold())
        at = next((at for at in range(len(tokens)) if own and tokens[at : at + len(own)] == own), None)
        if at is None:
            return NO_WORDS
        before = [token for token in tokens[max(at - 4, 0) : at] if token not in ("with", "called", "#", '"', "'")]
        while before and (said := words(before[-1])) and said <= GENERIC:
            before.pop()
        after = tokens[at + len(own) : at + len(own) + 1] if not before or {*stems(before[-1])} <= FILLER else []
        return words(" ".join([*before[-1:], *after]))

    def _names(self) -> list[str]:
        found: list[str] = []
        joins = False
        for at, token in enumerate(self._tokens):
            opens = at == 0 or self._tokens[at - 1] in ".?!:"
            owns = self._tokens[at + 1 : at + 2] in (["'s"], ["’s"])
            before_a_name = "".join(self._tokens[at + 1 : at + 2]).istitle()
            leads = before_a_name and not "".join(self._tokens[at + 2 : at + 3] or ".").startswith((*".?!,",))
            is_known = words(token) <= self._vocabulary | GENERIC and not (joins and words(token) - GENERIC)
            is_known = is_known or token in _TITLES
            is_name = token[0].isupper() and (owns or leads or not opens) and not is_known
            is_id = any(map(str.isdigit, token)) and not re.fullmatch(r"\d+-[a-z]{3,}", token)
            if token in ("'s", "’s") and joins and before_a_name:
                found[-1] += token
                continue
            if is_name and joins and not is_id:
                found[-1] += f" {token}"
            elif is_name or is_id:
                found.append(token)
            joins = before_a_name if token.isdecimal() else is_name and not is_id  # a house number
        return found
