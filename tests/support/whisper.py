"""Turns a Whisper checkpoint into the form that faster-whisper loads, without PyTorch."""

import json
import shutil
from pathlib import Path

import numpy as np
from ctranslate2.specs import WhisperSpec
from huggingface_hub import snapshot_download
from safetensors.numpy import load_file
from tokenizers import Tokenizer


def convert(repository, target):
    files = ["config.json", "generation_config.json", "tokenizer.json", "model.safetensors"]
    source = Path(snapshot_download(repository, allow_patterns=files))
    config, generation = (json.loads((source / name).read_text()) for name in files[:2])
    weights = {name.removeprefix("model."): each for name, each in load_file(source / files[3]).items()}
    sizes = (f"{side}_{size}" for side in ("encoder", "decoder") for size in ("layers", "attention_heads"))
    spec = WhisperSpec(*(config[name] for name in sizes))

    def linear(part, *names):
        part.weight = np.concatenate([weights[f"{name}.weight"] for name in names])
        zeros = np.zeros(config["d_model"], part.weight.dtype)
        part.bias = np.concatenate([weights.get(f"{name}.bias", zeros) for name in names])

    def norm(part, name):
        part.gamma, part.beta = weights[f"{name}.weight"], weights[f"{name}.bias"]

    def attention(part, name, groups):
        for layer, group in zip(part.linear, [*groups, ["out"]], strict=True):
            linear(layer, *(f"{name}.{each}_proj" for each in group))
        norm(part.layer_norm, f"{name}_layer_norm")

    for side, stack in {"encoder": spec.encoder, "decoder": spec.decoder}.items():
        stack.position_encodings.encodings = weights[f"{side}.embed_positions.weight"]
        norm(stack.layer_norm, f"{side}.layer_norm")
        for number, layer in enumerate(stack.layer):
            name = f"{side}.layers.{number}"
            attention(layer.self_attention, f"{name}.self_attn", ["qkv"])
            if side == "decoder":
                attention(layer.attention, f"{name}.encoder_attn", ["q", "kv"])
            linear(layer.ffn.linear_0, f"{name}.fc1")
            linear(layer.ffn.linear_1, f"{name}.fc2")
            norm(layer.ffn.layer_norm, f"{name}.final_layer_norm")
    linear(spec.encoder.conv1, "encoder.conv1")
    linear(spec.encoder.conv2, "encoder.conv2")
    spec.decoder.embeddings.weight = spec.decoder.projection.weight = weights["decoder.embed_tokens.weight"]

    vocabulary = Tokenizer.from_file(str(source / "tokenizer.json")).get_vocab()
    tokens = sorted(vocabulary, key=vocabulary.get)
    spec.register_vocabulary(tokens + [f"<|{n * 0.02:.2f}|>" for n in range(config["vocab_size"] - len(tokens))])
    spec.config.suppress_ids = generation["suppress_tokens"]
    spec.config.suppress_ids_begin = generation["begin_suppress_tokens"]
    spec.config.lang_ids = sorted(generation["lang_to_id"].values())
    spec.config.alignment_heads = generation["alignment_heads"]
    spec.validate()
    spec.optimize()
    spec.save(str(target))
    shutil.copy(source / "tokenizer.json", target)
    return target
