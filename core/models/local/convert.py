"""Turns SmolLM2's published weights into the GGUF file that llama.cpp loads."""

import json
from pathlib import Path

import gguf
from rich.console import Console
from rich.progress import track

_NORMAL_TOKEN = 1
_CONTROL_TOKEN = 3


def convert_smollm2(source: Path, target: Path) -> None:
    config = json.loads((source / "config.json").read_bytes())
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(config["num_attention_heads"])
    writer.add_head_count_kv(config["num_key_value_heads"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    _add_tokenizer(writer, source)
    _add_tensors(writer, source, config["num_hidden_layers"])
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


def _add_tokenizer(writer: gguf.GGUFWriter, source: Path) -> None:
    tokenizer = json.loads((source / "tokenizer.json").read_bytes())
    vocabulary = tokenizer["model"]["vocab"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types([_CONTROL_TOKEN if i in special else _NORMAL_TOKEN for i in range(len(vocabulary))])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(1)
    writer.add_eos_token_id(2)
    writer.add_add_bos_token(False)
    writer.add_chat_template(json.loads((source / "tokenizer_config.json").read_bytes())["chat_template"])


def _add_tensors(writer: gguf.GGUFWriter, source: Path, layers: int) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, layers)
    with gguf.utility.SafetensorsLocal(source / "model.safetensors") as tensors:
        for name, tensor in track(list(tensors.items()), "Converting it", console=Console(stderr=True)):
            # bfloat16 is the top half of a float32.
            bits = tensor.mmap_bytes().view("<u2").astype("<u4") << 16
            values = bits.view("<f4").reshape(tensor.shape)
            if "q_proj" in name or "k_proj" in name:  # llama.cpp orders the rotary rows differently.
                values = values.reshape(-1, 2, 32, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
            kind = gguf.GGMLQuantizationType["Q8_0" if values.ndim == 2 else "F32"]
            writer.add_tensor(str(names.get_name(name, (".weight",))), gguf.quantize(values, kind), raw_dtype=kind)
