"""Recursive descent over the operant part of contingency-dsl."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..errors import ScheduleError
from .annotations import Annotations
from .program import Program
from .quantities import QuantityCursor
from .tokens import UNIT_S, Token
from .tree import Compound, Leaf, Tree, concurrents, walk

MAX_LEAVES = 1000
DEFAULT_EXTINCTION_S = 60.0  # For an EXT component, which no reinforcer can end.

_ATOMIC = {distribution + domain for distribution in "FVR" for domain in "RIT"}
_KEYWORDS_OF = {
    "Conc": {"COD", "FRCO"},
    "Mult": {"BO", "duration"},
    "Mix": {"BO", "duration"},
    **{kind: set() for kind in ("Alt", "Conj", "Chain", "Tand")},
}
_LONG_NAMES = {
    "LH": "LimitedHold",
    "COD": "ChangeoverDelay",
    "FRCO": "FixedRatioChangeover",
    "BO": "Blackout",
    "RD": "ReinforcementDelay",
}
_PARAMETERS = {name: short for short, long in _LONG_NAMES.items() for name in (short, long)}
_ARGUMENTS = _PARAMETERS | {"duration": "duration"}  # The last cannot be a default.
_PR_STEP = {
    "linear": "increment",
    "hodos": "increment",
    "geometric": "ratio",
    "exponential": "ratio",
}
_RESERVED = {*UNIT_S, *_PR_STEP} | set(
    "let def start increment ratio step max target count onset length duration amount unit "  # noqa: SIM905
    "delay rate window all changeover fixed true false phase sessions use".split()
)
_UNSUPPORTED = set(
    "TO Timeout ResponseCost Lag Overlay PUNISH Interpolate Interp Sidman DiscrimAv Escape Pctl "  # noqa: SIM905
    "Adj Interlock MTS GoNoGo def phase progressive shaping experiment".split()
)


# A compound's keyword arguments, by name and by the positions that follow it, as in COD(1->2).
_Arguments = dict[tuple[str, tuple[int, ...]], float]


class _Parsed(NamedTuple):
    """A tree with its size, which bindings and Repeat can multiply."""

    tree: Tree
    leaves: int = 1
    depth: int = 0


def parse_schedule(text: str) -> Program:
    """Read a schedule.

    Args:
        text: A program in the schedule language, such as "Conc(VI 30s, VI 90s, COD=2s)".
            A time may be written 60s, 60 s or 60-s. With no unit it is in seconds, and gets a
            warning. So does a Conc with no COD, which runs with none.

    Returns:
        The program, which a `Session` runs.

    Raises:
        ScheduleError: The text is malformed, too large, or uses a schedule that is not supported.
            Too large is over 1,000 components, 32 levels or 100,000 characters, or a value over
            10^9. A time under 1 ms is refused too.
    """
    return _Parser(text).program()


class _Parser(QuantityCursor):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._defaults: dict[str, float] = {}
        self._bindings: dict[str, _Parsed] = {}

    def program(self) -> Program:
        annotations = Annotations()
        annotations.read(self)
        while self.peek().text in _PARAMETERS:
            name = self.take()
            if _PARAMETERS[name.text] in self._defaults:
                raise self.error("DUPLICATE_KEYWORD_ARG", f"{name.text} is set twice", name)
            self._defaults[_PARAMETERS[name.text]] = self._parameter(name)
        while self.accept("let"):
            self._binding()
        tree = self._schedule(0).tree
        annotations.read(self)
        if self.peek().kind != "end":
            raise self.expected("the end of the schedule")
        if annotations.unsupported:
            names = ", ".join(annotations.unsupported)
            self.warnings["UNSUPPORTED"] = f"these annotations cannot be obeyed: {names}"
        return Program(
            self._text,
            tree,
            list_length=annotations.whole_numbers.get("n", 12),
            seed=annotations.whole_numbers.get("seed"),
            warnings=tuple(f"{text} [{code}]" for code, text in self.warnings.items()),
            terms=annotations.terms,
            unsupported=tuple(annotations.unsupported),
        )

    def _binding(self) -> None:
        if self.peek().kind != "name":
            raise self.expected("a name that starts with a small letter")
        name = self.take()
        if name.text in _RESERVED:
            raise self.error("RESERVED_WORD", f"{name} is reserved; choose another name", name)
        if name.text in self._bindings:
            raise self.error("DUPLICATE_BINDING", f"{name} is bound twice", name)
        self.expect("=")
        self._bindings[name.text] = self._schedule(0)

    def _schedule(self, depth: int) -> _Parsed:
        self.check_depth(depth)
        parsed = self._bare_schedule(depth)
        if _PARAMETERS.get(self.peek().text) == "LH":
            word = self.take()
            if isinstance(parsed.tree, Compound):
                reason = "a limited hold belongs on a component, not on a compound"
                raise self.error("LH_ON_COMPOUND", reason, word)
            parsed = _Parsed(self._held(parsed.tree, self.time("LH"), word))
        if self.peek().text in _UNSUPPORTED and self.peek().kind == "keyword":
            raise self._unknown(self.peek())
        return parsed

    def _bare_schedule(self, depth: int) -> _Parsed:
        word = self.take()
        if word.text == "(":
            parsed = self._schedule(depth + 1)
            self.expect(")", "EXPECTED_RPAREN")
            return parsed
        if word.text in self._bindings:
            return self._bindings[word.text]
        if word.text in _KEYWORDS_OF:
            return self._compound(word, depth)
        if word.text == "Repeat":
            self.expect("(")
            count = self.count("REPEAT_ZERO_COUNT", "REPEAT_NON_INTEGER_COUNT")
            self.expect(",")
            parts = [self._schedule(depth + 1)] * min(count, MAX_LEAVES + 1)
            self.expect(")", "EXPECTED_RPAREN")
            return parts[0] if count == 1 else self._sized(Compound("Tand", ()), parts, word)
        return _Parsed(self._leaf(word))

    def _leaf(self, word: Token) -> Leaf:
        kind = word.text
        if kind in ("CRF", "EXT"):
            return Leaf("FR", 1) if kind == "CRF" else Leaf("EXT")
        if kind == "PR":
            return self._progressive()
        if kind in ("DRL", "DRH", "DRO"):
            leaf = Leaf(kind, self.time("DR"))
        elif kind not in _ATOMIC:
            raise self._unknown(word)
        elif kind == "FR":
            leaf = Leaf(kind, self.count("ATOMIC_NONPOSITIVE_VALUE", "ATOMIC_NON_INTEGER_VALUE"))
        elif kind in ("VR", "RR"):
            leaf = Leaf(kind, self.plain_number("ATOMIC_NONPOSITIVE_VALUE"))
            if leaf.value < 1:
                raise self.error("INVALID_VALUE", f"the mean of {kind} must be at least 1", word)
        else:
            leaf = Leaf(kind, self.time("ATOMIC"))
        if self.peek().text == "(" and kind in _ATOMIC:
            reason = f"second-order schedules, {kind} n(...), are not supported"
            raise self.error("UNSUPPORTED", reason, word)
        if "LH" in self._defaults and kind not in ("FR", "VR", "RR"):
            return self._held(leaf, self._defaults["LH"], word)
        return leaf

    def _held(self, leaf: Leaf, hold_s: float, at: Token) -> Leaf:
        if leaf.kind not in ("FI", "VI", "RI"):
            reason = f"a limited hold (LH) works on FI, VI and RI, not on {leaf.kind}"
            raise self.error("UNSUPPORTED", reason, at)
        return replace(leaf, hold_s=hold_s)

    def _progressive(self) -> Leaf:
        codes = "PR_NONPOSITIVE_VALUE", "PR_NON_INTEGER_VALUE"
        if not self.accept("("):
            step = self.count(*codes)
            return Leaf("PR", step, increment=step)
        if self.peek().text not in _PR_STEP:
            raise self.expected("linear, hodos, geometric or exponential")
        kind = self.take().text
        given: dict[str, float] = {}
        while self.more_items():
            key = self.take()
            if key.text not in ("start", _PR_STEP[kind]):
                reason = f"PR({kind}) takes start and {_PR_STEP[kind]}, not {key}"
                raise self.error("INVALID_KEYWORD_ARG", reason, key)
            if key.text in given:
                raise self.error("DUPLICATE_KEYWORD_ARG", f"{key.text} is set twice", key)
            self.expect("=")
            is_ratio = key.text == "ratio"
            given[key.text] = self.plain_number(codes[0]) if is_ratio else self.count(*codes)
            if is_ratio and given["ratio"] <= 1:
                raise self.error("INVALID_VALUE", "ratio must be above 1", key)
        if _PR_STEP[kind] == "ratio":
            return Leaf("PR", given.get("start", 1), ratio=given.get("ratio", 2))
        return Leaf("PR", given.get("start", 1), increment=int(given.get("increment", 1)))

    def _compound(self, word: Token, depth: int) -> _Parsed:
        self.expect("(")
        parts: list[_Parsed] = []
        names: list[str] = []
        given: _Arguments = {}
        more = True
        while more:
            first = self.peek()
            if first.text in _ARGUMENTS:
                self.take()
                if _ARGUMENTS[first.text] not in _KEYWORDS_OF[word.text]:
                    reason = f"{word.text} does not take {first.text}"
                    raise self.error("INVALID_KEYWORD_ARG", reason, first)
                key = _ARGUMENTS[first.text], self._positions(first, names)
                if key in given:
                    raise self.error("DUPLICATE_KEYWORD_ARG", f"{first.text} is set twice", first)
                given[key] = self._parameter(first)
            elif self.peek(1).text == "=":
                reason = f"{word.text} does not take {first}"
                raise self.error("INVALID_KEYWORD_ARG", reason, first)
            else:
                parts.append(self._schedule(depth + 1))
                names.append(first.text)
                if given:
                    reason = "schedules come before keyword arguments"
                    raise self.error("KEYWORD_BEFORE_POSITIONAL", reason, first)
            more = self.more_items()
        if len(parts) < 2:
            reason = f"{word.text} needs at least two schedules"
            raise self.error("INSUFFICIENT_COMPONENTS", reason, word)
        if word.text == "Conc":
            return self._concurrent(word, parts, given)
        durations_s = self._durations(word, parts, given) if word.text in ("Mult", "Mix") else {}
        return self._sized(Compound(word.text, (), durations_s=durations_s), parts, word)

    def _durations(self, word: Token, parts: list[_Parsed], given: _Arguments) -> dict[int, float]:
        durations_s = {}
        for position, part in enumerate(parts):
            if duration_s := given.get(("duration", (position,)), given.get(("duration", ()))):
                durations_s[position] = duration_s
            elif all(node.kind == "EXT" for node in walk(part.tree) if isinstance(node, Leaf)):
                durations_s[position] = DEFAULT_EXTINCTION_S
                self.warnings["MISSING_DURATION"] = (
                    f"EXT in {word.text} lasts {DEFAULT_EXTINCTION_S:g} s; set every component's "
                    f"time with duration=60s, or its own with duration({position + 1})=60s"
                )
        return durations_s

    def _concurrent(self, word: Token, parts: list[_Parsed], given: _Arguments) -> _Parsed:
        plain = self._defaults | {name: value for (name, way), value in given.items() if not way}
        directed = {(way[0], way[1]): value for (_, way), value in given.items() if way}
        if "COD" not in plain and len(directed) < len(parts) * (len(parts) - 1):
            self.warnings["MISSING_COD"] = "Conc runs with no changeover delay; set one: COD=2s"
        shell = Compound("Conc", (), plain.get("COD", 0.0), directed, int(plain.get("FRCO", 1)))
        parsed = self._sized(shell, parts, word)
        if len(concurrents(parsed.tree)) > 1:
            reason = "Conc inside Conc is not supported; list every operandum in one Conc"
            raise self.error("UNSUPPORTED", reason, word)
        return parsed

    def _sized(self, shell: Compound, parts: list[_Parsed], at: Token) -> _Parsed:
        leaves, depth = sum(p.leaves for p in parts), 1 + max(p.depth for p in parts)
        if leaves > MAX_LEAVES:
            raise self.error("TOO_LARGE", f"more than {MAX_LEAVES:,} components", at)
        self.check_depth(depth)
        return _Parsed(replace(shell, components=tuple(p.tree for p in parts)), leaves, depth)

    def _positions(self, word: Token, names: list[str]) -> tuple[int, ...]:
        """Read the "(1->2)" of COD or the "(2)" of duration, if it is there."""
        if _ARGUMENTS[word.text] not in ("COD", "duration") or not self.accept("("):
            return ()
        source = self._position(names)
        if word.text == "duration":
            self.expect(")", "EXPECTED_RPAREN")
            return (source,)
        self.expect("->")
        target = self._position(names)
        self.expect(")", "EXPECTED_RPAREN")
        if source == target:
            raise self.error("INVALID_VALUE", "a changeover needs two different operanda", word)
        return source, target

    def _position(self, names: list[str]) -> int:
        token = self.take()
        if token.text in self._bindings and names.count(token.text) == 1:
            return names.index(token.text)
        if token.text.isdigit() and 1 <= float(token.text) <= len(names):
            return int(float(token.text)) - 1
        reason = f"{token} names no single component; use a position from 1 to {len(names)}"
        raise self.error("INVALID_VALUE", reason, token)

    def _parameter(self, word: Token) -> float:
        name = _ARGUMENTS[word.text]
        self.expect("=")
        if name == "FRCO":
            return self.count("FRCO_NONPOSITIVE_VALUE", "FRCO_NON_INTEGER_VALUE")
        value = self.time(name.upper() if name in ("LH", "duration") else None)
        if name in ("BO", "RD") and value:
            reason = f"{_LONG_NAMES[name]} ({name}) above 0 is not supported"
            raise self.error("UNSUPPORTED", reason, word)
        return value

    def _unknown(self, word: Token) -> ScheduleError:
        if word.kind == "end":
            return self.error("UNEXPECTED_EOF", "expected a schedule, such as FR 5", word)
        if word.text in _UNSUPPORTED:
            return self.error("UNSUPPORTED", f"{word.text} is not supported", word)
        if word.kind not in ("keyword", "name") or word.text in {*_PARAMETERS, "let"}:
            return self.error("UNEXPECTED_TOKEN", f"expected a schedule, found {word}", word)
        bound = {
            b.text for a, b in zip(self.tokens, self.tokens[1:], strict=False) if a.text == "let"
        }
        if word.text in bound:
            return self.error("FORWARD_REFERENCE", f"{word} is used before it is bound", word)
        hint = "names are case-sensitive, as in FR 5, VI 30s and Conc(...)"
        reason = f"{word} is not a supported schedule or a bound name; {hint}"
        return self.error("UNDEFINED_IDENTIFIER", reason, word)
