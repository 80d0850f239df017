"""Converts a Llama-style safetensors checkpoint to the 8-bit GGUF file that llama.cpp loads."""

import json
from pathlib import Path
from typing import Any

import gguf
import ml_dtypes  # noqa: F401  (NumPy cannot read bfloat16 without it)
import numpy as np
from safetensors import safe_open
from tqdm import tqdm

from toten.errors import UsageError

_EIGHT_BIT = gguf.GGMLQuantizationType.Q8_0


def convert(checkpoint: Path, name: str, target: Path) -> None:
    """Write the checkpoint in a folder to `target`."""
    config = json.loads((checkpoint / "config.json").read_bytes())
    tokenizer_file = checkpoint / "tokenizer.json"
    tokenizer = json.loads(tokenizer_file.read_bytes()) if tokenizer_file.exists() else {}
    splitters = [part["type"] for part in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", ())]
    # Another tokenizer or rotary scheme would convert without complaint, and then write nonsense.
    if config.get("model_type") != "llama" or config.get("rope_scaling") or splitters != ["Digits", "ByteLevel"]:
        raise UsageError(f"Only SmolLM checkpoints can be converted; name a GGUF repository or file for {name}")
    writer = gguf.GGUFWriter(target, "llama", use_temp_file=True)
    writer.add_name(name)
    _add_architecture(writer, config)
    _add_vocabulary(writer, tokenizer, checkpoint)
    _add_weights(writer, config, checkpoint)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_architecture(writer: gguf.GGUFWriter, config: dict[str, Any]) -> None:
    for add, key in (
        (writer.add_block_count, "num_hidden_layers"),
        (writer.add_context_length, "max_position_embeddings"),
        (writer.add_embedding_length, "hidden_size"),
        (writer.add_feed_forward_length, "intermediate_size"),
        (writer.add_head_count, "num_attention_heads"),
        (writer.add_head_count_kv, "num_key_value_heads"),
        (writer.add_layer_norm_rms_eps, "rms_norm_eps"),
        (writer.add_rope_freq_base, "rope_theta"),
    ):
        add(config[key])
    writer.add_rope_dimension_count(config["hidden_size"] // config["num_attention_heads"])
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_Q8_0)


def _add_vocabulary(writer: gguf.GGUFWriter, tokenizer: dict[str, Any], checkpoint: Path) -> None:
    tokens = [token for token, _ in sorted(tokenizer["model"]["vocab"].items(), key=lambda entry: entry[1])]
    special = {added["content"] for added in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(checkpoint, load_merges=True).add_to_gguf(writer, quiet=True)
    writer.add_add_bos_token(False)


def _add_weights(writer: gguf.GGUFWriter, config: dict[str, Any], checkpoint: Path) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    rotary_heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    for shard in sorted(checkpoint.glob("*.safetensors")):
        with safe_open(shard, "np") as tensors:
            for key in tqdm(tensors.keys(), desc="Converting, once", unit=" tensors"):
                weight = tensors.get_tensor(key).astype(np.float32)
                if heads := rotary_heads.get(key.split(".")[-2]):
                    # The checkpoint keeps the two halves of each rotary pair apart; llama.cpp wants them adjacent.
                    rows = np.arange(len(weight)).reshape(heads, 2, -1).transpose(0, 2, 1).ravel()
                    weight = weight[rows]
                name = names.get_name(key, try_suffixes=(".weight",))
                if name is None:
                    raise UsageError(f"The checkpoint has a tensor that llama.cpp does not know: {key}")
                if weight.ndim == 1:
                    writer.add_tensor(name, weight)
                else:
                    writer.add_tensor(name, gguf.quants.quantize(weight, _EIGHT_BIT), raw_dtype=_EIGHT_BIT)
