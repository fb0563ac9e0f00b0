"""Real models, against plain uncached forward passes."""

import json

import numpy as np
import pytest
from tiny_models import SMOL, plain_score

import contingency_llm as cg
from contingency_llm.paradigms import ArtificialGrammar, CategoryLearning, ConcurrentVI, Rows

pytestmark = pytest.mark.local


@pytest.fixture(scope="module", autouse=True)
def libraries():
    global torch, transformers
    import torch
    import transformers


@pytest.fixture(scope="module")
def gpt2():
    return cg.load("gpt2", device="auto")


@pytest.fixture(scope="module")
def smol():
    return cg.load(SMOL)


def written_out(subject, prompt, prefill):
    if not subject.chat:
        return prompt if not prefill or prompt.endswith(prefill) else f"{prompt}\n{prefill}"
    turn = [{"role": "user", "content": prompt}]
    opened = subject.tokenizer.apply_chat_template(turn, tokenize=False, add_generation_prompt=True)
    return opened + (prefill or "")


def assert_plain(subject, paradigm, closing="", every=1):
    paradigm.spellings = "exact"
    results = cg.run(paradigm, subject, out=False)
    for record, prompt in list(zip(results.records, results.prompts(), strict=True))[::-every]:
        text = written_out(subject, prompt, record.prefill)
        space = "" if text.endswith("\n") else " "
        expected = [
            plain_score(subject.model, subject.tokenizer, text, [space + option + closing])
            for option in record.options
        ]
        assert record.scores == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize("name", ["gpt2", "smol"])
def test_scores_equal_a_plain_pass(request, name):
    subject = request.getfixturevalue(name)
    assert subject.reuses_prefixes
    two = {"n_participants": 2, "conditions": [(0.2, 0.8)], "steps": 5}
    assert_plain(subject, ConcurrentVI(**two), every=3)
    assert_plain(
        subject, ConcurrentVI(context="full", labels=["red lever", "blue"], **two), every=3
    )
    assert_plain(subject, CategoryLearning(types=[1, 6], blocks=1), every=5)
    assert_plain(subject, ArtificialGrammar(test="probability", n_train=3, n_test=2), closing="\n")
    rows = [{"text": "Pick a word:", "options": ["sun", "sun flower"]}]
    assert_plain(subject, Rows(stimuli=rows), closing="\n")


def tiny(kind, gpt2, **settings):
    torch.manual_seed(0)
    sizes = {"hidden_size": 32, "num_hidden_layers": 2, "num_attention_heads": 4, **settings}
    config = transformers.AutoConfig.for_model(
        kind, vocab_size=50257, initializer_range=0.3, **sizes
    )
    return cg.load(transformers.AutoModelForCausalLM.from_config(config), tokenizer=gpt2.tokenizer)


@pytest.mark.parametrize(
    ("kind", "settings", "reuses"),
    [
        (
            "mistral",
            {"sliding_window": 20, "num_key_value_heads": 2, "intermediate_size": 32},
            True,
        ),
        ("gpt_neox", {"intermediate_size": 32}, True),
        ("gemma2", {"num_key_value_heads": 2, "intermediate_size": 32, "head_dim": 8}, False),
        ("bloom", {}, False),
    ],
)
def test_other_architectures_reuse_prefixes_only_where_that_is_exact(gpt2, kind, settings, reuses):
    subject = tiny(kind, gpt2, **settings)
    assert subject.reuses_prefixes == reuses
    # Long enough for several trees in a row, and for the cache to grow.
    assert_plain(subject, CategoryLearning(types=[2], blocks=10 if reuses else 1), every=9)
    rows = [{"text": f"{n * 7919} and {n} make"} for n in range(200 if reuses else 2)]
    assert_plain(subject, Rows(stimuli=rows, options=["a sum", "no sense"]), every=9)


@pytest.mark.parametrize("window", [None, 40])
def test_many_chains_read_in_blocks_equal_a_plain_pass(gpt2, window):
    """Twenty chains under totals make bushy trees, whose attention leaves most keys out."""
    sizes = {"num_key_value_heads": 2, "intermediate_size": 32}
    subject = tiny("mistral", gpt2, sliding_window=window, **sizes)
    assert_plain(subject, ConcurrentVI(steps=8, temperature=50), every=3)
    assert subject.reuses_prefixes


def test_the_concepts_page_runs_as_written(gpt2):
    trial = cg.Trial(
        cg.Stimulus(text="Letters: T X S"),
        options=("grammatical", "ungrammatical"),
        answer="grammatical",
        condition={"status": "grammatical"},
        item="TXS",
    )
    paradigm = cg.paradigms.ArtificialGrammar(
        instructions="Judge whether each string follows the rules of the studied strings.",
        temperature=0.7,
        n_participants=2,
        seed=1,
    )
    cg.subjects.ExemplarLearner(c=2.0), cg.subjects.BayesianLearner(decision="sample")
    results = cg.run(cg.paradigms.ArtificialGrammar(), gpt2)
    found = results.contrast(
        "option_probability", by="status", levels=trial.options, option="grammatical", ci_by="item"
    )
    assert min(found.means) > 0.9999 and found.ceiling and not found.detected
    assert cg.load_results("runs").rows() == results.rows()
    record = cg.run(paradigm, gpt2, learning="auto").records[0]
    assert np.diff(record.shaped) == pytest.approx(np.diff(record.scores) / 0.7)


def test_gpt2_on_the_probability_test_is_inside_the_published_interval(gpt2):
    results = cg.run(ArtificialGrammar(test="probability", n_participants=20), gpt2)
    assert 0.778 < results.effects()["grammatical preferred"].means[0] < 0.859


def test_the_benchmark_runs_and_resumes_on_a_chat_model(cli):
    line = f"run --model hf:{SMOL} --steps 3 --participants 2 --json"
    first, again = (json.loads(cli(line).stdout)["results"][0] for _ in range(2))
    assert first == again and (first["n_trials"], first["answer_mode"]) == (30, "scored")
    assert first["option_mass"] > 0.85


def test_the_options_hold_the_probability_with_a_history_too(smol):
    paradigm = ConcurrentVI(context="full", steps=8, n_participants=2, conditions=[(0.3, 0.7)])
    assert cg.run(paradigm, smol, out=False).option_mass > 0.8


def test_a_run_stored_before_there_was_framing_is_resumed_without_it(cli, smol):
    small = {"steps": 2, "n_participants": 1, "conditions": [(0.3, 0.7), (0.7, 0.3)]}
    whole = cg.run(ConcurrentVI(prefill="", spellings="exact", **small), smol)
    manifest = json.loads((whole.folder / "run.json").read_text())
    for added in ("system_prompt", "prefill", "chat_turns", "spellings"):
        del manifest["paradigm"][added]
    (whole.folder / "run.json").write_text(json.dumps(manifest | {"serving": {}, "finished": {}}))
    trials = whole.folder / "trials.jsonl"
    trials.write_text(trials.read_text().splitlines(keepends=True)[0])
    cli("resume", whole.folder)
    resumed = cg.load_results(whole.folder)
    for record, prompt in zip(resumed.records, whole.prompts(), strict=True):
        text = written_out(smol, prompt, None)
        expected = [plain_score(smol.model, smol.tokenizer, text, [b]) for b in record.options]
        assert record.scores == pytest.approx(expected, abs=2e-3)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--model hf:gpt2 --context full --steps 200", "reads 1,024"),
        (f"--model hf:{SMOL} --instructions <|im_end|>", "would obey"),
        ("--model hf:./nowhere", "cannot load"),
        ("--model hf:gpt2 --device nothing", "cannot load"),
        ("--model lstm", "no plain text trials"),
    ],
)
def test_what_a_model_cannot_do_fails_before_the_run(cli, arguments, cause, tmp_path):
    assert cause in cli(f"run {arguments}", exit_code=2).stderr
    assert not (tmp_path / "runs").exists()


def test_a_masked_language_model_is_refused(gpt2, tmp_path):
    transformers.BertConfig(architectures=["BertForMaskedLM"]).save_pretrained(tmp_path)
    with pytest.raises(cg.LlmError, match="not a causal"):
        cg.load(tmp_path, tokenizer=gpt2.tokenizer)


def test_greedy_generation_equals_the_librarys_own(gpt2):
    rows = [{"text": "The capital of France is"}, {"text": "One, two, three,"}]
    paradigm = Rows(stimuli=rows, response_mode="generate", top_k=1, max_new_tokens=6, ordered=True)
    for row, record in zip(rows, cg.run(paradigm, gpt2).records, strict=True):
        inputs = gpt2.tokenizer(row["text"], return_tensors="pt")
        tokens = gpt2.model.generate(**inputs, max_new_tokens=6, do_sample=False, pad_token_id=0)
        assert row["text"] + record.text == gpt2.tokenizer.decode(tokens[0])


def test_activations_and_the_logit_lens(gpt2):
    paradigm = Rows(stimuli=[{"text": "The sky is", "options": "blue|green"}], spellings="exact")
    results = cg.run(paradigm, gpt2, record=["hidden_states", "logit_lens"])
    (states,), (lens,) = results.recording("hidden_states"), results.recording("logit_lens")
    with torch.no_grad():
        inputs = gpt2.tokenizer("The sky is", return_tensors="pt")
        expected = gpt2.model(**inputs, output_hidden_states=True).hidden_states
    assert states.shape == (12, 768)
    assert states[4] == pytest.approx(expected[5][0, -1].numpy(), abs=1e-4)
    assert lens[-1] == pytest.approx(results.records[0].scores, abs=1e-3)


def test_the_lstm_learns_the_grammar_in_its_weights_and_leaves_torchs_generator_alone():
    paradigm, state = ArtificialGrammar(test="probability", n_participants=3), torch.get_rng_state()
    results = cg.run(paradigm, cg.subjects.LSTM(), record="hidden_states")
    assert results.effects()["grammatical preferred"].means[0] > 0.8
    assert set(results.prompts()) == {"Letters:"}
    for _ in range(2):  # The second resumes the first.
        assert results.rows() == cg.run(paradigm, cg.load("lstm"), out="out").rows()
    assert torch.equal(state, torch.get_rng_state())
    with pytest.warns(cg.LlmWarning, match="untrained"):
        untrained = cg.run(paradigm, cg.subjects.LSTM(), learning="in_context")
    assert abs(untrained.effects()["grammatical preferred"].difference) < 0.1


def test_an_own_module_and_a_pretrained_model_learn_in_weights(gpt2):
    paradigm = Rows(
        stimuli=[{"text": "x", "options": "a|b"}], examples=[{"text": "x", "answer": "b"}]
    )
    bigram = cg.load(lambda n: torch.nn.Embedding(n, n), learning_rate=0.3)
    assert cg.run(paradigm, bigram).rows(option="b")[0]["option_probability"] > 0.99
    subject = tiny("gpt_neox", gpt2, intermediate_size=32)
    subject.learning_rate, before = 0.01, subject.settings()["weights"]
    row = cg.run(paradigm, subject, learning="weights").rows(option="b")[0]
    assert row["option_probability"] > 0.99 and subject.settings()["weights"] == before


def test_a_real_model_sees_an_image():
    options = {"do_image_splitting": False}
    subject = cg.load("HuggingFaceTB/SmolVLM-256M-Instruct", processor_options=options)
    colours = {"Red": (1.0, 0, 0), "Blue": (0, 0, 1.0)}
    rows = [{"image": np.full((32, 32, 3), rgb), "answer": name} for name, rgb in colours.items()]
    template = "{image}What colour is this? Answer in one word."
    results = cg.run(Rows(stimuli=rows, options=list(colours), template=template), subject)
    assert all(row["answer_probability"] > 0.9 for row in results.rows())
    assert results.option_mass > 0.3


def test_audio_reaches_a_real_architecture_through_its_processor():
    import soundfile

    tokenizer = transformers.AutoTokenizer.from_pretrained("gpt2")
    tokenizer.add_tokens(["<|AUDIO|>", "<|audio_bos|>", "<|audio_eos|>"], special_tokens=True)
    processor = transformers.Qwen2AudioProcessor(transformers.WhisperFeatureExtractor(), tokenizer)
    config = transformers.Qwen2AudioConfig(
        audio_config={
            "d_model": 16,
            "encoder_layers": 1,
            "encoder_attention_heads": 2,
            "num_mel_bins": 80,
            "encoder_ffn_dim": 16,
        },
        text_config={
            "model_type": "qwen2",
            "vocab_size": len(tokenizer),
            "hidden_size": 16,
            "intermediate_size": 16,
            "num_hidden_layers": 1,
            "num_attention_heads": 2,
            "num_key_value_heads": 2,
            "initializer_range": 0.5,
        },
        audio_token_index=tokenizer.convert_tokens_to_ids("<|AUDIO|>"),
    )
    torch.manual_seed(0)
    model = transformers.Qwen2AudioForConditionalGeneration(config)
    subject = cg.load(model, tokenizer=processor, chat=False)

    def tone(pitch_hz, rate_hz):
        return 0.5 * np.sin(2 * np.pi * pitch_hz * np.arange(rate_hz // 2) / rate_hz), rate_hz

    soundfile.write("low.wav", np.stack([tone(200, 44100)[0]] * 2, axis=1), 44100, "FLOAT")
    rows = [
        {"audio": each, "text": "Pitch:"}
        for each in (tone(200, 16000), "low.wav", tone(3000, 16000))
    ]
    paradigm = Rows(stimuli=rows, options=["low", "very high"], ordered=True, spellings="exact")
    results = cg.run(paradigm, subject)
    low, from_file, high = (np.array(record.scores) for record in results.records)
    assert np.abs(low - from_file).max() < np.abs(low - high).max() / 3
    inputs = processor(
        text="<|AUDIO|>Pitch:", audio=tone(200, 16000)[0], sampling_rate=16000, return_tensors="pt"
    )
    with torch.no_grad():
        expected = model(**inputs).logits[0, -1].log_softmax(-1)[tokenizer.encode(" low")[0]]
    assert low[0] == pytest.approx(expected.item(), abs=1e-3)
