"""Converts SmolLM2-135M-Instruct for llama.cpp."""

import json
from pathlib import Path

import gguf
import huggingface_hub
import safetensors.torch


def fetched(name):
    return Path(huggingface_hub.hf_hub_download("HuggingFaceTB/SmolLM2-135M-Instruct", name))


def add_tokenizer(writer, config):
    tokenizer = json.loads(fetched("tokenizer.json").read_text())
    vocabulary, merges = tokenizer["model"]["vocab"], tokenizer["model"]["merges"]
    special = {token["id"] for token in tokenizer["added_tokens"]}
    kinds = gguf.TokenType
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(sorted(vocabulary, key=vocabulary.get))
    writer.add_token_types(
        [kinds.CONTROL if index in special else kinds.NORMAL for index in range(len(vocabulary))]
    )
    writer.add_token_merges([pair if isinstance(pair, str) else " ".join(pair) for pair in merges])
    writer.add_bos_token_id(config["bos_token_id"])
    writer.add_eos_token_id(config["eos_token_id"])
    writer.add_add_bos_token(False)
    writer.add_chat_template(
        json.loads(fetched("tokenizer_config.json").read_text())["chat_template"]
    )


def write_gguf(path):
    config = json.loads(fetched("config.json").read_text())
    heads = {"q_proj": config["num_attention_heads"], "k_proj": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["q_proj"])
    writer.add_head_count_kv(heads["k_proj"])
    writer.add_rope_freq_base(config["rope_theta"])
    writer.add_rope_dimension_count(config["hidden_size"] // heads["q_proj"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    add_tokenizer(writer, config)

    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for name, weight in safetensors.torch.load_file(fetched("model.safetensors")).items():
        if count := heads.get(name.split(".")[-2]):  # llama.cpp interleaves the rotary halves.
            weight = (
                weight.view(count, 2, -1, weight.shape[1]).transpose(1, 2).reshape(weight.shape)
            )
        values = (weight.half() if weight.dim() == 2 else weight.float()).numpy()
        writer.add_tensor(names.get_name(name, try_suffixes=[".weight"]), values)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
