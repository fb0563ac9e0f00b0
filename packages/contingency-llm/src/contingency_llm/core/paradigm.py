"""What the runner needs of a paradigm: its settings, its chains and its prompts."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import Annotated, Any, ClassVar, Literal

from ..errors import LlmError, check_count
from .answers import read_option, without_thoughts
from .chain import Chain
from .context import Context, isolated, parse
from .draws import Draws
from .framing import Framing, answer_block
from .own_code import is_built_in
from .prompt import check_fields, render_stimulus, template_fields
from .query import Query, Task
from .records import digest
from .settings import About, HasSettings
from .shaping import Shaping
from .stimuli import read_examples, read_trials
from .subject import Subject
from .trials import Hypotheses, Observation, Trial


class BaseParadigm(HasSettings):
    """The part of `Paradigm` that the runner uses."""

    stimuli: Annotated[
        Any,
        About(
            "Your own trials, one per row: a file (CSV, TSV, Excel, JSON, JSON Lines, or Parquet "
            "with pyarrow), a data frame, a Dataset, or a list of mappings or trials. The columns "
            "text, image, audio, features, options, answer, item and block fill the fields of "
            "`Trial` and `Stimulus`. Other columns become condition labels, under lower-case "
            "names. Write a list as `a|b` or as JSON. Paths start from the file's folder, and "
            "only an empty cell is missing. An answer may differ from its option in letter case."
        ),
    ] = None
    n_participants: Annotated[
        int, About("How many times the subject takes part, each time with new random draws.")
    ] = 1
    personas: Annotated[
        Sequence[str],
        About(
            "Texts that begin every prompt, dealt to the participants in turn. If "
            "`n_participants` is not given, it is raised until each persona is used equally."
        ),
    ] = ()
    instructions: Annotated[
        str | None, About("Text placed before every prompt, after any persona.")
    ] = None
    examples: Annotated[
        Any, About("Demonstrations before the trials: a list of texts, or rows with answers.")
    ] = ()
    temperature: Annotated[
        float,
        About("Divides the options' log probabilities, before `top_k` and `top_p` are applied."),
    ] = 1.0
    top_p: Annotated[
        float, About("Draw only from the likeliest options that together hold this probability.")
    ] = 1.0
    top_k: Annotated[int | None, About("Draw only from this many of the likeliest options.")] = None
    max_new_tokens: Annotated[
        int,
        About("The longest generated answer. An API model that may think gets its `max_tokens`."),
    ] = 32
    seed: Annotated[int, About("Seeds every random draw.")] = 0
    context: Annotated[
        Context | str,
        About(
            'Which earlier trials a prompt shows: none ("isolated"), all ("cumulative" or '
            '"full"), or the last K ("window:K").'
        ),
    ] = isolated
    feedback: Annotated[
        bool, About("Show each earlier trial with its correct answer, in place of the response.")
    ] = False
    ordered: Annotated[
        bool, About("Keep the trials in their order, instead of shuffling inside each block.")
    ] = False
    template: Annotated[
        str,
        About(
            "A trial's text. Its fields are `{text}`, `{image}`, `{audio}` and the condition "
            "labels. Media that it does not place go first."
        ),
    ] = "{text}"
    cue: Annotated[str, About('A line after the text of each trial, such as "Answer:".')] = ""
    options: Annotated[
        Sequence[str], About("The possible responses, for rows that name none.")
    ] = ()
    response_mode: Annotated[
        Literal["choice", "generate"],
        About("Whether the subject picks an option, or writes a text that `parse` reads."),
    ] = "choice"
    context_spans_blocks: Annotated[
        bool | None,
        About(
            "Whether a prompt also shows the trials of earlier blocks. Your own paradigm must "
            "set it if it has several blocks and shows earlier trials."
        ),
    ] = None
    reward_template: Annotated[
        str, About("How a prompt shows an outcome that has no text of its own.", before="")
    ] = "Points: {amount}"
    cross_personas: Annotated[
        bool, About("Give every persona every counterbalanced order.", before=False)
    ] = True
    system_prompt: Annotated[
        str | None, About("A language model's system prompt. None leaves the model's own.")
    ] = None
    prefill: Annotated[
        str | None,
        About(
            "The first words of each answer, from which a language model goes on. None takes "
            "them from `answer_start`, and an empty text gives none.",
            before="",
        ),
    ] = None
    chat_turns: Annotated[
        bool, About("Show earlier trials as turns of a chat, instead of lines of one message.")
    ] = False
    spellings: Annotated[
        Literal["summed", "exact"],
        About(
            "Whether an option's probability is summed over its letter cases and spacings.",
            before="exact",
        ),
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
        """Check the settings, and read the stimuli into `self.rows`.

        It runs when the paradigm is made and again before each run. To check settings of your
        own, override it and call `super().validate()`.

        Raises:
            LlmError: If a setting is unusable.
        """
        self.personas = tuple(self.personas or ())
        is_crossed = len(self.personas) > 1 and self.cross_personas
        n_needed = len(self.personas) * self.n_rotations() if is_crossed else 1
        if is_crossed and "n_participants" not in self._chosen:
            n_more = -self.n_participants % n_needed
            self._n_added += n_more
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
        self._rows_digest: str | None = None

    def settings(self) -> dict[str, Any]:
        """The settings that a run folder stores. A run is resumed only while they are the same."""
        if self.rows and not self._rows_digest:
            self._rows_digest = digest(self.rows)
        values = {n: getattr(self, n, None) for n in self._declared if n not in self.free_settings}
        # What has no bearing is left out, so that runs stored before it existed compare as alike.
        if len(self.personas) < 2:
            del values["cross_personas"]
        spans_as_usual = self.context_spans_blocks == type(self).context_spans_blocks
        if is_built_in(type(self)) and spans_as_usual:
            del values["context_spans_blocks"]
        return values | {
            "context": self.policy.name,
            "stimuli": self._rows_digest,
            "examples": [seen.trial for seen in self.demonstrations],
        }

    def n_rotations(self) -> int:
        """How many participants it takes to balance the design, leaving personas aside."""
        return 1

    def rotation(self, participant: int) -> int:
        """Give the number to counterbalance by, so that orders are crossed with the personas.

        Args:
            participant: The participant's number, from 0.

        Returns:
            A number from 0 that advances once every persona has had its turn.
        """
        return participant // max(len(self.personas), 1) if self.cross_personas else participant

    def notes(self) -> list[str]:
        """Doubts about the design, which the results repeat as warnings."""
        return []

    def n_trials(self) -> int | None:
        """The number of trials in the whole run, or None to have them counted by a rehearsal."""
        return None

    def chains(self, participant: int, draws: Draws) -> Iterable[Chain]:
        """Give one participant's chains. A chain is the trials that share a history.

        Args:
            participant: The participant's number, from 0.
            draws: That participant's random numbers. `draws.of_chain(i)` are those of chain i.

        Returns:
            The chains. By default that is one `ListChain` of the `trials`.
        """
        raise NotImplementedError

    def hypotheses(self) -> Hypotheses | None:
        """What a Bayesian learner chooses among, or None if the paradigm does not offer that."""
        return None

    def parse(self, text: str, trial: Trial) -> str | None:
        """Read the response in a generated text. By default it is taken from the first line.

        Args:
            text: All that the subject wrote.
            trial: The trial that it answers.

        Returns:
            The response, or None for a missed trial.
        """
        line = without_thoughts(text).partition("\n")[0].strip()
        return read_option(line, trial.options) if trial.options else line or None

    def preamble(self, query: Query) -> list[str]:
        """Give the texts that begin a prompt.

        Args:
            query: The trial that is to be answered.

        Returns:
            The participant's persona and the instructions, where there are any.
        """
        persona = self.personas[query.key[0] % len(self.personas)] if self.personas else None
        return [text for text in (persona, self.instructions) if isinstance(text, str) and text]

    def prompt(self, query: Query) -> Sequence[str]:
        """Write a prompt. By default it is the preamble, the earlier trials, then the question.

        Args:
            query: The trial that is to be answered, with its history.

        Returns:
            The prompt's parts, which newlines join. Put the unchanging ones first, since a model
            can then reuse its work on them.
        """
        media = query.task.media
        # What a network has learned in its weights is no longer in its prompt.
        visible = [] if query.task.learning == "weights" else query.observations
        if self.chat_framing.turns:
            past = [block for seen in visible for block in self._as_turn(seen, query)]
        else:
            past = [self.show(seen, media) for seen in visible]
        return [*self.preamble(query), *past, self.question(query.trial, media)]

    def answer_start(self, query: Query) -> str:
        """Give the words that would stand before the option in an answer.

        Args:
            query: The trial that is to be answered.

        Returns:
            The words, by default the `cue`. They begin a model's answer unless `prefill` is set.
        """
        return self.cue.rstrip() if self.response_mode == "choice" else ""

    def _as_turn(self, seen: Observation, query: Query) -> list[str]:
        media = query.task.media
        if seen.label is None and not seen.trial.options:  # A text that asked for no answer.
            return [self.show(seen, media)]
        answer = answer_block(query.prefill, seen.label)
        return [self.question(seen.trial, media), answer, *filter(None, [self._consequence(seen)])]

    def question(self, trial: Trial, media: frozenset[str]) -> str:
        """Write a trial as a prompt asks it.

        Args:
            trial: The trial.
            media: Which of "image" and "audio" the subject is shown.

        Returns:
            The filled `template`, with marks where the media go, and the `cue`.
        """
        return "\n".join(filter(None, [render_stimulus(trial, self.template, media), self.cue]))

    def show(self, seen: Observation, media: frozenset[str]) -> str:
        """Write an earlier trial as later prompts show it.

        Args:
            seen: The trial, with its response and outcome.
            media: Which of "image" and "audio" the subject is shown.

        Returns:
            The question, then the response or the feedback, then any outcome.
        """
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
        """Check that a subject can read something in every trial.

        Args:
            task: What the run asks of the subject.
            subject: Only its `abilities` are looked at.

        Raises:
            LlmError: If a trial holds nothing that it reads.
        """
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
