"""Each kind of local model, tiny and random, against a plain pass over text written out here."""

import json
import math
from pathlib import Path

import pytest
import tiny_models
from tiny_models import chat_template, plain_score, saved, text_config

import contingency_llm as cg
from contingency_llm.paradigms import CategoryLearning, ConcurrentVI, Rows

pytestmark = pytest.mark.local
QUESTION = "<|im_start|>user: Which way?<|im_end|><|im_start|>assistant"
CHAT = chat_template(answer="\n{{ m.content }}", opening="\n")


@pytest.fixture(scope="module", autouse=True)
def libraries():
    global torch, transformers
    import torch
    import transformers


def ask(source="m", text="Which way?", load=None, **settings):
    paradigm = Rows(stimuli=[{"text": text}], **{"options": ["left", "right"]} | settings)
    return cg.run(paradigm, cg.load(source, **load or {}), out=False)


def assert_reads(model, results, text, spaces=("", " ")):
    expected = [
        plain_score(
            model,
            tiny_models.tokenizer(),
            text,
            [space + case for space in spaces for case in (word, word.title(), word.upper())],
        )
        for word in ("left", "right")
    ]
    assert results.records[0].scores == pytest.approx(expected, abs=5e-3)
    assert results.model_inputs()[0].rstrip(" ") == text


@pytest.mark.parametrize(
    ("template", "text"),
    [
        pytest.param(
            chat_template("\n{{ m.content }}", "{{ strftime_now('%d %b %Y, %-d %B') }}|", "\n"),
            f"01 Jan 2025, 1 January|{QUESTION}\n",
            id="dated",
        ),
        pytest.param(
            chat_template("|{{ m.content.split('</think>')[-1] }}", opening="|<think>\n"),
            f"{QUESTION}|",
            id="opens a thought",
        ),
        pytest.param(
            chat_template("\n<think></think>\n{{ m.content | trim }}"),
            f"{QUESTION}\n<think></think>\n",
            id="needs a newline",
        ),
        pytest.param(
            chat_template("<|channel|>final<|message|>{{ m.content }}"),
            f"{QUESTION}<|channel|>final<|message|>",
            id="channels",
        ),
    ],
)
def test_an_option_is_scored_where_the_template_puts_an_answer(template, text):
    assert_reads(saved("m", template), ask(), text)


def test_a_system_prompt_and_a_prefill_are_read_and_can_be_rebuilt_from_the_folder(cli):
    model = saved("m", CHAT)
    Path("rows.csv").write_text("text,options\nWhich way?,left|right\n")
    line = "experiment rows --stimuli rows.csv --model hf:m --dtype float32"
    cli(line, "--system", "Be a rat.", "--prefill", "I go ")
    results = cg.load_results("runs")
    assert_reads(model, results, f"<|im_start|>system: Be a rat.<|im_end|>{QUESTION}\nI go", " ")
    assert {"device": "cpu", "dtype": "float32"}.items() <= results.manifest.serving.items()


@pytest.mark.parametrize("text", ["Turn to the", "Turn to the ", "Turn to the  "])
def test_a_base_model_goes_on_with_the_text_whatever_spaces_end_it(text):
    assert_reads(saved("m"), ask(text=text), "Turn to the", " ")


def test_chat_mode_can_be_turned_off_and_a_base_model_gets_a_completion(cli):
    saved("m", CHAT)
    cli("run --model hf:m --no-chat --steps 1 --participants 2", "--system", "A game.")
    text = cg.load_results("runs").model_inputs()[0]
    assert text.startswith("A game.\nOn each") and text.endswith("Your press (1 or 2):\nButton ")


def test_exact_spellings_and_options_that_differ_only_in_case_are_not_summed():
    model, words = saved("m", CHAT), tiny_models.tokenizer()
    exact = [plain_score(model, words, f"{QUESTION}\n", [word]) for word in ("left", "right")]
    assert ask(spellings="exact").records[0].scores == pytest.approx(exact, abs=1e-3)
    cased = [plain_score(model, words, f"{QUESTION}\n", [w, f" {w}"]) for w in ("left", "Left")]
    assert ask(options=["left", "Left"]).records[0].scores == pytest.approx(cased, abs=1e-3)


@pytest.mark.parametrize("reuse", [True, False])
@pytest.mark.parametrize("context", ["full", "window:2"])
def test_history_as_turns_is_what_the_template_itself_makes_of_the_chat(context, reuse):
    model, words = saved("m", CHAT), tiny_models.tokenizer(CHAT)
    paradigm = ConcurrentVI(context=context, chat_turns=True, steps=4, conditions=[(1, 1)])
    results = cg.run(paradigm, cg.load("m", reuse_prefixes=reuse), out=False)
    first = 0 if context == "full" else 1
    chat = [{"role": "user", "content": results.prompts()[0].replace("1. ", f"{first + 1}. ")}]
    for record in results.records[first:3]:
        question = f"Points: 1\nTrial {record.trial + 2}. Your press (1 or 2):"
        chat.append({"role": "assistant", "content": f"Button {record.response}"})
        chat.append({"role": "user", "content": question})
    text = words.apply_chat_template(chat, tokenize=False, add_generation_prompt=True) + "Button"
    expected = [plain_score(model, words, text, [b, f" {b}"]) for b in "12"]
    assert results.model_inputs()[3] == text + " "
    assert results.records[3].scores == pytest.approx(expected, abs=5e-3)


def test_a_cue_opens_a_chat_models_answer_and_is_not_said_twice_to_a_base_model():
    saved("m", CHAT)
    paradigm = CategoryLearning(types=[1], blocks=1)
    chat, base = (cg.run(paradigm, cg.load("m", chat=c), out=False) for c in (True, False))
    assert chat.model_inputs()[0].endswith("Category:<|im_end|><|im_start|>assistant\nCategory: ")
    assert base.model_inputs()[0] == base.prompts()[0] + " "


@pytest.mark.parametrize(
    ("template", "settings", "cause"),
    [
        (
            "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}"
            "{% endif %}" + CHAT,
            {"system_prompt": "Be a rat."},
            "No system role",
        ),
        (
            CHAT.replace("in messages", "in messages if m.role != 'system'"),
            {"system_prompt": "x"},
            "drops",
        ),
        (CHAT.replace("{{ m.role }}", "{{ loop.index }}"), {"chat_turns": True}, "each turn"),
        (CHAT, {"prefill": "<|im_end|>"}, "would obey"),
    ],
)
def test_a_framing_that_the_template_cannot_take_is_refused(template, settings, cause):
    saved("m", template)
    with pytest.raises(cg.LlmError, match=cause):
        ask(examples=[{"text": "And?", "answer": "left"}], **settings)


def multimodal(kind):
    vision = {"hidden_size": 16, "intermediate_size": 16}
    layers = {"num_hidden_layers": 1, "num_attention_heads": 2, "head_dim": 8}
    text, vision = {
        "mistral3": (text_config(model_type="mistral", head_dim=8), vision | layers),
        "gemma4": (
            text_config(
                head_dim=8, global_head_dim=8, pad_token_id=0, vocab_size_per_layer_input=400
            ),
            vision | layers | {"num_key_value_heads": 2},
        ),
        "qwen3_5": (
            text_config(head_dim=32, layer_types=["linear_attention", "full_attention"]),
            vision | {"depth": 1, "num_heads": 2, "out_hidden_size": 32},
        ),
    }[kind]
    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, text_config=text, vision_config=vision)
    model = transformers.AutoModelForImageTextToText.from_config(config).eval()
    model.save_pretrained("m")
    return model


@pytest.mark.parametrize("kind", ["mistral3", "gemma4", "qwen3_5"])
def test_a_multimodal_model_reads_text_without_its_processor(kind):
    model = multimodal(kind)
    tiny_models.tokenizer().save_pretrained("m")
    in_parts = CHAT.replace("m.content", "m.content[0].text")
    Path("m/chat_template.json").write_text(json.dumps({"chat_template": in_parts}))
    assert_reads(model, ask(), f"{QUESTION}\n")
    with pytest.raises(cg.LlmError, match="cannot load"):  # An image is never left out silently.
        rows = [{"text": "Which?", "image": torch.zeros(4, 4, 3).numpy(), "options": "a|b"}]
        cg.run(Rows(stimuli=rows), cg.load("m"))


def adapted(model):
    import peft

    model.name_or_path = str(Path("m").resolve())
    lora = peft.LoraConfig(r=2, target_modules=["gate_proj"], init_lora_weights=False)
    tuned = peft.get_peft_model(model, lora).eval()
    tuned.save_pretrained("lora")
    return tuned


def test_a_lora_folder_is_its_base_with_the_adapter():
    assert_reads(adapted(saved("m", CHAT)), ask("lora"), f"{QUESTION}\n")
    assert ask("lora").records[0].scores != pytest.approx(ask().records[0].scores, abs=0.05)
    weights = cg.load("lora").settings()["weights"]
    saved("m", CHAT, num_hidden_layers=3)
    assert cg.load("lora").settings()["weights"] != weights
    with pytest.raises(cg.LlmError, match="missing adapter keys"):
        ask("lora")


@pytest.mark.parametrize("loader", ["AutoModelForCausalLM", "AutoModelForImageTextToText"])
def test_a_lora_of_a_multimodal_model_loads_whichever_part_it_was_trained_on(loader):
    multimodal("qwen3_5")
    tiny_models.tokenizer(CHAT).save_pretrained("m")
    tuned = adapted(getattr(transformers, loader).from_pretrained("m"))
    assert_reads(tuned, ask("lora"), f"{QUESTION}\n")


def test_generation_ends_at_the_stop_tokens_of_the_generation_config():
    model, words = saved("m"), tiny_models.tokenizer()
    prompt = words("Which way?", return_tensors="pt").input_ids
    written = model.generate(prompt, max_new_tokens=8, do_sample=False)[0, prompt.shape[1] :]
    stop = written[3].item()
    transformers.GenerationConfig(eos_token_id=[stop]).save_pretrained("m")
    record = ask(response_mode="generate", top_k=1, max_new_tokens=8).records[0]
    assert record.text == words.decode(written[: written.tolist().index(stop)])


def test_a_mask_that_changes_only_on_long_prompts_is_found_before_the_run():
    model = saved("m", kind="doge", keep_window_size=64)
    subject = cg.load("m")
    assert subject.reuses_prefixes
    text = " ".join(["Your left Button"] * 40)
    paradigm = Rows(stimuli=[{"text": text}], options=["left", "right"], spellings="exact")
    words = tiny_models.tokenizer()
    with torch.no_grad():
        logs = model(**words(text, return_tensors="pt")).logits[0, -1].log_softmax(-1)
    expected = logs[words.encode(" left right")].tolist()
    assert cg.run(paradigm, subject).records[0].scores == pytest.approx(expected, abs=1e-3)
    assert not subject.reuses_prefixes


def test_float32_is_the_default_where_it_fits(monkeypatch):
    from contingency_llm.subjects.neural import checkpoint

    model = saved("m")
    model.to(torch.bfloat16).save_pretrained("m")
    needed_bytes = 4 * model.num_parameters()
    for memory_bytes, dtype in ((2 * needed_bytes, "float32"), (needed_bytes, "bfloat16")):
        monkeypatch.setattr(checkpoint, "memory_bytes", lambda _, n=memory_bytes: n)
        assert ask().manifest.serving["dtype"] == dtype


def test_a_model_in_memory_is_asked_again_since_it_may_have_been_steered():
    model, paradigm = saved("m"), Rows(stimuli=[{"text": "Which way?"}], options=["left", "right"])
    plain = cg.run(paradigm, cg.load(model, tokenizer=tiny_models.tokenizer()))
    model.lm_head.register_forward_hook(lambda module, inputs, logits: -logits)
    steered = cg.run(paradigm, cg.load(model, tokenizer=tiny_models.tokenizer()))
    assert steered.records[0].scores != plain.records[0].scores


def test_a_system_prompt_is_kept_where_the_template_puts_it_in_the_last_question():
    like_mistral = (
        "{% for m in messages if m.role != 'system' %}{% if m.role == 'user' %}[INST] "
        "{% if loop.last %}{{ messages[0].content }}|{% endif %}{{ m.content }}[/INST]"
        "{% else %}{{ '\\n' + m.content }}<|im_end|>{% endif %}{% endfor %}"
    )
    model = saved("m", like_mistral)
    assert_reads(model, ask(system_prompt="Be a rat."), "[INST] Be a rat.|Which way?[/INST]\n")


@pytest.mark.parametrize("reuse", [True, False])
def test_an_option_that_begins_another_gets_what_does_not_go_on_to_it(reuse):
    model, words = saved("m", CHAT), tiny_models.tokenizer()
    options = ["1", "10", "100", "2"]
    begun = [math.exp(plain_score(model, words, f"{QUESTION}\n", [o, f" {o}"])) for o in options]
    expected = [begun[0] - begun[1], begun[1] - begun[2], *begun[2:]]
    scores = ask(options=options, load={"reuse_prefixes": reuse}).records[0].scores
    assert scores == pytest.approx([math.log(p) for p in expected], abs=1e-3)


def test_likely_longer_options_are_taken_out_of_a_shorter_one():
    from contingency_llm.subjects.neural.options import OptionTokens

    tokens = OptionTokens("m", lambda texts: [list(t.encode()) for t in texts], None, closes=False)
    job = tokens.job("Rate:", list(b"Rate:"), (("1",), ("10",), ("100",), ("12",)))
    job.scores = [math.log(p) for p in (0.9, 0.5, 0.2, 0.1)]
    assert [math.exp(s) for s in job.option_scores()] == pytest.approx([0.3, 0.3, 0.2, 0.1])


def test_a_model_whose_files_lack_some_weights_is_refused_not_filled_at_random():
    saved("m")
    transformers.AutoConfig.from_pretrained("m", num_hidden_layers=3).save_pretrained("m")
    with pytest.raises(cg.LlmError, match="lack"):
        ask()
