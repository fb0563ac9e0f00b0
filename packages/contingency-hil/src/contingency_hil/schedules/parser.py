"""Recursive descent over the operant part of contingency-dsl."""

from __future__ import annotations

from dataclasses import replace
from typing import NamedTuple

from ..errors import ScheduleError
from .annotations import UNIT_S, read_annotations
from .program import Program
from .tokens import Cursor, Token
from .tree import Compound, Leaf, Tree, concurrents

MAX_LEAVES = 1000
MAX_VALUE = 1e9
MIN_TIME_S = 0.001

_ATOMIC = {distribution + domain for distribution in "FVR" for domain in "RIT"}
_KEYWORDS_OF = {
    "Conc": {"COD", "FRCO"},
    "Mult": {"BO"},
    "Mix": {"BO"},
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


class _Parsed(NamedTuple):
    """A tree with its size, which bindings and Repeat can multiply."""

    tree: Tree
    leaves: int = 1
    depth: int = 0


def parse_schedule(text: str) -> Program:
    """Read a schedule such as "Conc(VI 30s, VI 90s, COD=2s)", or raise ScheduleError."""
    return _Parser(text).program()


class _Parser(Cursor):
    def __init__(self, text: str) -> None:
        super().__init__(text)
        self._defaults: dict[str, float] = {}
        self._bindings: dict[str, _Parsed] = {}
        self._warnings: dict[str, str] = {}

    def program(self) -> Program:
        algorithm = read_annotations(self)
        while self.peek().text in _PARAMETERS:
            name = self.take()
            if _PARAMETERS[name.text] in self._defaults:
                raise self.error("DUPLICATE_KEYWORD_ARG", f"{name.text} is set twice", name)
            self._defaults[_PARAMETERS[name.text]] = self._parameter(name)
        while self.accept("let"):
            self._binding()
        tree = self._schedule(0).tree
        algorithm |= read_annotations(self)
        if self.peek().kind != "end":
            raise self.expected("the end of the schedule")
        warnings = tuple(f"{text} [{code}]" for code, text in self._warnings.items())
        return Program(self._text, tree, algorithm.get("n", 12), algorithm.get("seed"), warnings)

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
            parsed = _Parsed(self._held(parsed.tree, self._time("LH"), word))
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
            count = self._count("REPEAT_ZERO_COUNT", "REPEAT_NON_INTEGER_COUNT")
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
            leaf = Leaf(kind, self._time("DR"))
        elif kind not in _ATOMIC:
            raise self._unknown(word)
        elif kind == "FR":
            leaf = Leaf(kind, self._count("ATOMIC_NONPOSITIVE_VALUE", "ATOMIC_NON_INTEGER_VALUE"))
        elif kind in ("VR", "RR"):
            leaf = Leaf(kind, self._plain_number("ATOMIC_NONPOSITIVE_VALUE"))
            if leaf.value < 1:
                raise self.error("INVALID_VALUE", f"the mean of {kind} must be at least 1", word)
        else:
            leaf = Leaf(kind, self._time("ATOMIC"))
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
            step = self._count(*codes)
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
            given[key.text] = self._plain_number(codes[0]) if is_ratio else self._count(*codes)
            if is_ratio and given["ratio"] <= 1:
                raise self.error("INVALID_VALUE", "ratio must be above 1", key)
        if _PR_STEP[kind] == "ratio":
            return Leaf("PR", given.get("start", 1), ratio=given.get("ratio", 2))
        return Leaf("PR", given.get("start", 1), increment=int(given.get("increment", 1)))

    def _compound(self, word: Token, depth: int) -> _Parsed:
        self.expect("(")
        parts: list[_Parsed] = []
        names: list[str] = []
        given: dict[tuple[str, tuple[int, int] | None], float] = {}
        more = True
        while more:
            first = self.peek()
            if first.text in _PARAMETERS:
                self.take()
                if _PARAMETERS[first.text] not in _KEYWORDS_OF[word.text]:
                    reason = f"{word.text} does not take {first.text}"
                    raise self.error("INVALID_KEYWORD_ARG", reason, first)
                key = _PARAMETERS[first.text], self._direction(first, names)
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
        if word.text != "Conc":
            return self._sized(Compound(word.text, ()), parts, word)
        plain = self._defaults | {name: v for (name, way), v in given.items() if way is None}
        directed = {way: value for (_, way), value in given.items() if way is not None}
        if "COD" not in plain and len(directed) < len(parts) * (len(parts) - 1):
            self._warnings["MISSING_COD"] = "Conc runs with no changeover delay; set one: COD=2s"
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

    def _direction(self, word: Token, names: list[str]) -> tuple[int, int] | None:
        if _PARAMETERS[word.text] != "COD" or not self.accept("("):
            return None
        source = self._position(names)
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
        name = _PARAMETERS[word.text]
        self.expect("=")
        if name == "FRCO":
            return self._count("FRCO_NONPOSITIVE_VALUE", "FRCO_NON_INTEGER_VALUE")
        value = self._time("LH" if name == "LH" else None)
        if name in ("BO", "RD") and value:
            reason = f"{_LONG_NAMES[name]} ({name}) above 0 is not supported"
            raise self.error("UNSUPPORTED", reason, word)
        return value

    def _number(self, zero_code: str | None) -> float:
        if self.peek().kind != "number":
            raise self.expected("a number", "EXPECTED_VALUE")
        token = self.take()
        value = float(token.text)
        if value == 0 and zero_code:
            raise self.error(zero_code, "the value must be above 0", token)
        if value > MAX_VALUE:
            raise self.error("TOO_LARGE", f"the value is above {MAX_VALUE:,.0f}", token)
        return value

    def _plain_number(self, zero_code: str) -> float:
        value = self._number(zero_code)
        if self.peek().text in UNIT_S:
            raise self.error("UNEXPECTED_TIME_UNIT", "a count takes no time unit", self.peek())
        return value

    def _count(self, zero_code: str, fraction_code: str) -> int:
        token, value = self.peek(), self._plain_number(zero_code)
        if not value.is_integer():
            raise self.error(fraction_code, "the value must be a whole number", token)
        return int(value)

    def _time(self, family: str | None) -> float:
        """Seconds. Zero is refused with the family's code, or allowed where there is none."""
        token, seconds = self.peek(), self._number(family and f"{family}_NONPOSITIVE_VALUE")
        unit = self.peek()
        touches = unit.kind == "name" and unit.offset == token.offset + len(token.text)
        if self.accept("-") or touches or unit.text in UNIT_S:
            if self.peek().text not in UNIT_S:
                raise self.expected("a time unit (ms, s, sec or min)")
            seconds *= UNIT_S[self.take().text]
        else:
            self._warnings.setdefault(
                "MISSING_TIME_UNIT", f"the time {token.text} has no unit and is taken as seconds"
            )
        if 0 < seconds < MIN_TIME_S:
            raise self.error("INVALID_VALUE", "the time is below 1 ms", token)
        return seconds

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
