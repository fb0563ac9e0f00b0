"""What the runner needs of a paradigm: its settings, its chains and its prompts."""

from __future__ import annotations

import copy
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Annotated, Any, ClassVar, Literal, Self

from ..errors import LlmError, check_count
from .answers import read_option, without_thoughts
from .chain import Chain
from .context import Context, isolated, parse
from .draws import Draws
from .framing import Framing, answer_block
from .prompt import check_fields, render_stimulus, template_fields
from .query import Query, Task
from .records import digest
from .settings import About, HasSettings, Setting
from .shaping import Shaping
from .stimuli import read_examples, read_trials
from .subject import Subject
from .trials import Hypotheses, Observation, Trial

_READ_ONLY = ("stimuli", "examples", "rows", "demonstrations")
# Users' classes could set it before it was stored. The replay of the prompts checks it then.
_ONCE_AN_ATTRIBUTE = "context_spans_blocks"


def is_built_in(kind: type) -> bool:
    """Whether a class is this package's, not the user's own."""
    return kind.__module__.startswith("contingency_llm.")


class BaseParadigm(HasSettings):
    """The part of `Paradigm` that the runner uses."""

    stimuli: Annotated[Any, About("Your rows: a file, a table or a list.")] = None
    n_participants: Annotated[int, About("Each has their own draws and trial order.")] = 1
    personas: Annotated[Sequence[str], About("Texts placed first, dealt in turn.")] = ()
    instructions: Annotated[str | None, About("Text placed before every prompt.")] = None
    examples: Annotated[Any, About("Demonstrations: texts, or rows with answers.")] = ()
    temperature: Annotated[float, About("Divides the options' log probabilities.")] = 1.0
    top_p: Annotated[float, About("Keeps the likeliest options that hold this much.")] = 1.0
    top_k: Annotated[int | None, About("Keeps this many of the likeliest options.")] = None
    max_new_tokens: Annotated[int, About("The limit on a generated answer.")] = 32
    seed: Annotated[int, About("Seeds every draw.")] = 0
    context: Annotated[Context | str, About("isolated, cumulative or window:K.")] = isolated
    feedback: Annotated[bool, About("Earlier trials show their answer, not the response.")] = False
    ordered: Annotated[bool, About("Do not shuffle inside blocks.")] = False
    template: Annotated[str, About("A trial's text, with fields in braces.")] = "{text}"
    cue: Annotated[str, About("A line after each trial's text.")] = ""
    options: Annotated[Sequence[str], About("For rows that name none.")] = ()
    response_mode: Annotated[
        Literal["choice", "generate"], About("A forced choice, or free writing.")
    ] = "choice"
    context_spans_blocks: Annotated[
        bool | None, About("Whether a block's trials still see the earlier blocks.")
    ] = None
    reward_template: Annotated[
        str, About("How a prompt shows an outcome that has no text.", before="")
    ] = "Points: {amount}"
    cross_personas: Annotated[
        bool, About("Every persona meets every counterbalanced order.", before=False)
    ] = True
    system_prompt: Annotated[str | None, About("By default the model's own.")] = None
    prefill: Annotated[
        str | None, About("The start of each answer; by default the paradigm's own.", before="")
    ] = None
    chat_turns: Annotated[bool, About("Earlier trials are turns of a chat, not lines.")] = False
    spellings: Annotated[
        Literal["summed", "exact"],
        About("Whether an option counts in any letter case and spacing.", before="exact"),
    ] = "summed"

    _n_added = 0  # Participants added to the default number, to cross the personas.
    closed_options = False  # Score each option with its closing newline.
    # Settings that can change between two starts of one run.
    free_settings: ClassVar[tuple[str, ...]] = ("n_participants",)

    @property
    def name(self) -> str:
        """The name in results and run folders."""
        return type(self).__name__

    def validate(self) -> None:
        """Check the settings and derive what the runner reads. Call super() when overriding.

        Raises:
            LlmError: If a setting is unusable.
        """
        self.personas = tuple(self.personas or ())
        is_crossed = len(self.personas) > 1 and self.cross_personas
        n_needed = len(self.personas) * self.n_rotations() if is_crossed else 1
        if is_crossed and "n_participants" not in self._chosen:
            self._n_added += (n_more := -self.n_participants % n_needed)
            self.n_participants += n_more
        check_count("n_participants", self.n_participants, high=100_000)
        check_count("max_new_tokens", self.max_new_tokens, high=1_000_000)
        check_count("seed", self.seed, low=0, high=2**63)
        if self.n_participants < n_needed:
            raise LlmError(
                f"{len(self.personas)} personas need at least {n_needed} participants here, so "
                f"that each is used and in every order; there are {self.n_participants}"
            )
        self.shaping = Shaping(self.temperature, self.top_k, self.top_p)
        self.policy = parse(self.context)
        self.chat_framing = Framing(
            system=self.system_prompt or None,
            prefill=self.prefill and self.prefill.rstrip(),
            turns=self.chat_turns,
            sums_spellings=self.spellings == "summed",
        )
        self.placed_media = template_fields(self.template) & {"image", "audio"}
        check_fields(self.reward_template, ["amount"])
        if isinstance(self.stimuli, Iterator):
            self.stimuli = list(self.stimuli)
        self.rows = [] if self.stimuli is None else read_trials(self.stimuli, self.options)
        self.demonstrations = read_examples(self.examples)

    def settings(self) -> dict[str, Any]:
        """What a run folder stores, and must agree with to be resumed."""
        values = {n: getattr(self, n, None) for n in self._declared if n not in self.free_settings}
        # What has no bearing is left out, so that runs stored before it existed compare as alike.
        if len(self.personas) < 2:
            del values["cross_personas"]
        spans_as_usual = self.context_spans_blocks == type(self).context_spans_blocks
        if is_built_in(type(self)) and spans_as_usual:
            del values["context_spans_blocks"]
        return values | {
            "context": self.policy.name,
            "stimuli": digest(self.rows) if self.rows else None,
            "examples": [seen.trial for seen in self.demonstrations],
        }

    def stored_effects(self) -> list[dict[str, Any]]:
        """The declared effects, which are stored so that a report needs no code of the user's."""
        return []

    @classmethod
    def value_before(cls, name: str) -> Any:
        """A setting's value in a run that was stored before the setting existed."""
        return cls._as_released(name).before

    def is_given(self, name: str) -> bool:
        """Whether the user set it, in the constructor or in a subclass of their own."""
        if name == _ONCE_AN_ATTRIBUTE and not is_built_in(type(self)):
            return False
        return (
            name in self._chosen
            or self.setting(name).default is not self._as_released(name).default
        )

    @classmethod
    def _as_released(cls, name: str) -> Setting:
        """A setting as the built-in paradigm has it, before any subclass of the user's."""
        released = vars(next(filter(is_built_in, cls.__mro__)))["_declared"]
        setting: Setting = released.get(name, cls.setting(name))
        return cls.setting(name) if name == _ONCE_AN_ATTRIBUTE else setting

    def as_begun(self, stored: Mapping[str, Any]) -> Self:
        """This paradigm, with the values that a stored run had for settings added since.

        Settings that the user gave are left as they are.
        """
        earlier = {
            name: self.value_before(name)
            for name in self.settings().keys() & self._declared.keys()
            if name not in stored and not self.is_given(name)
        }
        earlier = {n: value for n, value in earlier.items() if value is not self.setting(n).default}
        if not earlier:
            return self
        paradigm = copy.copy(self)
        vars(paradigm).update(
            earlier, n_participants=self.n_participants - self._n_added, _n_added=0
        )
        paradigm.validate()
        return paradigm

    def separate_copy(self) -> Self:
        """A copy whose state no other participant or chain can reach."""
        own_classes = [kind for kind in type(self).__mro__[:-1] if not is_built_in(kind)]
        if not own_classes:
            return self  # Built-in paradigms keep their state in their chains.
        clone = copy.copy(self)
        attributes: dict[str, Any] = {}
        for owner in (*reversed(own_classes), self):  # The later hide the earlier.
            attributes |= vars(owner)
        copied = {id(self): clone}  # So that two names for one object stay so in the copy.
        for name, value in attributes.items():
            shared = name in _READ_ONLY or name.startswith("__") or name == "_declared"
            if not (shared or callable(value) or hasattr(value, "__get__")):
                try:
                    vars(clone)[name] = copy.deepcopy(value, copied)
                except TypeError:  # A module, a lock or an open file. It leaves half-made copies.
                    copied = {id(self): clone}
        return clone

    def n_rotations(self) -> int:
        """How many participants it takes to balance the design, leaving personas aside."""
        return 1

    def rotation(self, participant: int) -> int:
        """The number to counterbalance by, which advances once every persona has had its turn.

        Args:
            participant: The participant's number, from 0.
        """
        return participant // max(len(self.personas), 1) if self.cross_personas else participant

    def notes(self) -> list[str]:
        """Doubts about the design, which the results repeat."""
        return []

    def n_trials(self) -> int | None:
        """The number of trials in the run, where that is known without rehearsing them."""
        return None

    def chains(self, participant: int, draws: Draws) -> Iterable[Chain]:
        """Give one participant's chains.

        Args:
            participant: The participant's number, from 0.
            draws: That participant's random numbers. `draws.of_chain(i)` are those of chain i.
        """
        raise NotImplementedError

    def hypotheses(self) -> Hypotheses | None:
        """What a Bayesian learner chooses among, if the paradigm offers that."""
        return None

    def parse(self, text: str, trial: Trial) -> str | None:
        """Read the response in a generated text.

        Args:
            text: All that the subject wrote.
            trial: The trial that it answers.

        Returns:
            The response, or None for a missed trial.
        """
        line = without_thoughts(text).partition("\n")[0].strip()
        return read_option(line, trial.options) if trial.options else line or None

    def preamble(self, query: Query) -> list[str]:
        """The persona and the instructions."""
        persona = self.personas and self.personas[query.key[0] % len(self.personas)]
        return [text for text in (persona, self.instructions) if isinstance(text, str) and text]

    def prompt(self, query: Query) -> Sequence[str]:
        """The prompt's blocks, which newlines join. Keep the unchanging ones first."""
        media = query.task.media
        # What a network has learned in its weights is no longer in its prompt.
        visible = [] if query.task.learning == "weights" else query.observations
        if self.chat_framing.turns:
            past = [block for seen in visible for block in self._as_turn(seen, query)]
        else:
            past = [self.show(seen, media) for seen in visible]
        return [*self.preamble(query), *past, self.question(query.trial, media)]

    def answer_start(self, query: Query) -> str:
        """The words before the option in an answer. They are the prefill, unless one is set.

        Args:
            query: The trial that is to be answered.
        """
        return self.cue.rstrip() if self.response_mode == "choice" else ""

    def _as_turn(self, seen: Observation, query: Query) -> list[str]:
        media = query.task.media
        if seen.label is None and not seen.trial.options:  # A text that asked for no answer.
            return [self.show(seen, media)]
        answer = answer_block(query.prefill, seen.label)
        return [self.question(seen.trial, media), answer, *filter(None, [self._consequence(seen)])]

    def question(self, trial: Trial, media: frozenset[str]) -> str:
        """A trial's own text, with marks for the given kinds of media."""
        return "\n".join(filter(None, [render_stimulus(trial, self.template, media), self.cue]))

    def show(self, seen: Observation, media: frozenset[str]) -> str:
        """An earlier trial, as later prompts show it."""
        if seen.shown is None or seen.trial.stimulus.media:
            answered = " ".join(filter(None, [self.question(seen.trial, media), seen.label]))
            seen.shown = "\n".join(filter(None, [answered, self._consequence(seen)]))
        return seen.shown

    def _consequence(self, seen: Observation) -> str | None:
        text, amount = seen.outcome.text, seen.outcome.amount
        if text is None and amount is not None:
            return self.reward_template.format(amount=f"{amount:g}")
        return text

    def check_readable(self, task: Task, subject: Subject) -> None:
        """Raise LlmError unless the subject can read something in every trial."""
        if not subject.abilities:
            return
        for query in task.queries():
            trial, first = query.trial, query.number == 0
            if "text" in subject.abilities:
                if render_stimulus(trial, self.template, task.media).strip():
                    continue
                lacking = "no text" + "".join(f" or {kind}" for kind in sorted(task.media))
                lacking += f" (its other columns: {', '.join(trial.condition) or 'none'})"
            else:
                trials = [trial, *(seen.trial for seen in query.observations)] if first else [trial]
                if all(each.stimulus.features for each in trials):
                    continue
                lacking = "no features, or follows an example without them"
            raise LlmError(f"{subject.name} cannot read trial {trial.item!r}, which has {lacking}")
