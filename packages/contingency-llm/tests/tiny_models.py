"""Tiny random models in folders, and chat templates of each kind that is in use."""

import functools

SMOL = "HuggingFaceTB/SmolLM2-135M-Instruct"
SIZES = {
    "hidden_size": 32,
    "intermediate_size": 32,
    "num_hidden_layers": 2,
    "num_attention_heads": 4,
    "num_key_value_heads": 2,
    "initializer_range": 0.3,
}


def chat_template(answer="{{ m.content }}", head="", opening=""):
    return (
        head + "{% for m in messages %}<|im_start|>{{ m.role }}"
        "{% if m.role == 'assistant' %}{{ '' }}" + answer + "{% else %}: {{ m.content }}{% endif %}"
        "<|im_end|>{% endfor %}"
        "{% if add_generation_prompt %}<|im_start|>assistant" + opening + "{% endif %}"
    )


@functools.cache
def _trained_tokenizer():
    import tokenizers

    made = tokenizers.ByteLevelBPETokenizer()
    text = "Trial Button button press presses points left Left LEFT right Right So far Your"
    made.train_from_iterator([text, " " + text] * 3, vocab_size=400, show_progress=False)
    return made.to_str()


def tokenizer(template=None):
    import tokenizers
    import transformers

    return transformers.PreTrainedTokenizerFast(
        tokenizer_object=tokenizers.Tokenizer.from_str(_trained_tokenizer()),
        eos_token="<|im_end|>",
        extra_special_tokens=["<|im_start|>"],
        chat_template=template,
    )


def text_config(**settings):
    tokens = {"bos_token_id": None, "eos_token_id": None, "pad_token_id": None}
    return {"vocab_size": len(tokenizer()), **tokens, **SIZES, **settings}


def saved(folder, template=None, kind="llama", **settings):
    """A model saved in the folder with its tokenizer, and returned."""
    import torch
    import transformers

    torch.manual_seed(0)
    config = transformers.AutoConfig.for_model(kind, **text_config(**settings))
    model = transformers.AutoModelForCausalLM.from_config(config).eval()
    model.save_pretrained(folder)
    tokenizer(template).save_pretrained(folder)
    return model


def plain_score(model, words, text, spellings):
    """The log probability that the text goes on in one of these ways, from whole passes."""
    import torch

    start, scores = len(words(text).input_ids), []
    for spelling in spellings:
        tokens = words(text + spelling, return_tensors="pt").input_ids
        n_new = tokens.shape[1] - start
        with torch.no_grad():
            logits = model(input_ids=tokens, use_cache=False, logits_to_keep=n_new + 1).logits
        logs = logits[0, -n_new - 1 : -1].log_softmax(-1)
        scores.append(logs[range(n_new), tokens[0, start:]].sum())
    return torch.stack(scores).logsumexp(0).item()
