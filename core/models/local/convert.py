"""Turns SmolLM3's published weights into the GGUF file that llama.cpp loads."""

import json
from pathlib import Path
from typing import Any

import gguf
from rich.console import Console
from rich.progress import track


def convert_smollm3(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "smollm3")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, source, config)
    for shard in sorted(source.glob("*.safetensors")):
        _add_tensors(writer, shard, config)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer: gguf.GGUFWriter, source: Path, config: dict[str, Any]) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    added = sorted(tokenizer["added_tokens"], key=lambda token: token["id"])
    added_types = [gguf.TokenType.CONTROL if token["special"] else gguf.TokenType.USER_DEFINED for token in added]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smaug-bpe")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get) + [token["content"] for token in added])
    writer.add_token_types([gguf.TokenType.NORMAL] * len(vocabulary) + added_types)
    writer.add_token_merges([" ".join(pair) for pair in tokenizer["model"]["merges"]])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template((source / "chat_template.jinja").read_text("utf-8"))


def _add_tensors(writer: gguf.GGUFWriter, shard: Path, config: dict[str, Any]) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.SMOLLM3, config["num_hidden_layers"])
    half_a_head = config["hidden_size"] // config["num_attention_heads"] // 2
    with gguf.utility.SafetensorsLocal(shard) as tensors:
        for name, tensor in track(list(tensors.items()), "Converting it", console=Console(stderr=True)):
            # bfloat16 is the top half of a float32.
            bits = tensor.mmap_bytes().view("<u2").astype("<u4") << 16
            values = bits.view("<f4").reshape(tensor.shape)
            if "q_proj" in name or "k_proj" in name:  # llama.cpp orders the rotary rows differently.
                values = values.reshape(-1, 2, half_a_head, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            kind = gguf.GGMLQuantizationType["Q8_0" if values.ndim == 2 else "F32"]
            writer.add_tensor(str(names.get_name(name, (".weight",))), gguf.quantize(values, kind), raw_dtype=kind)
