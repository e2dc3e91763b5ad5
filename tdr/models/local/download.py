"""Getting a hub repository as one GGUF file: its own if it has one, else its Llama weights converted."""

import json
import os
import re
import shutil
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import filelock
import gguf
import huggingface_hub as hub
import numpy as np
from tqdm import tqdm

from tdr.errors import EnvironmentFault, InputError, TdrError
from tdr.redaction import redact
from tdr.text import one_line

_SMALL_FILES = ["config.json", "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"]
_DTYPES = {"BF16": "<u2", "F16": "<f2", "F32": "<f4"}
_ADVICE = 'Download a GGUF file of the model yourself, and name it as "local/<path>.gguf".'


def download(name: str, target: Path) -> None:
    """Make `target` whole or not at all. A broken download keeps its finished files for the next try."""
    repository, parts = name.removeprefix("local/"), target.with_suffix(".parts")
    if not re.fullmatch(r"\w[\w.-]*/\w[\w.-]*", repository):
        raise InputError(f'{one_line(name)} is neither "local/<owner>/<repository>" nor a GGUF file that is there.')
    try:
        target.parent.mkdir(parents=True, exist_ok=True)
        with filelock.FileLock(target.with_suffix(".lock")):
            if not target.exists():
                _obtain(repository, parts).replace(target)
                shutil.rmtree(parts)
    except TdrError:
        raise
    except Exception as error:  # the hub's client has no one base for its errors
        raise EnvironmentFault(
            f"Cannot fetch {repository}: {one_line(redact(str(error)), 300)}\n"
            f"Check the name, the connection, and that {target.parent} has room; a gated model needs HF_TOKEN."
        ) from None


def _obtain(repository: str, parts: Path) -> Path:
    files = hub.list_repo_files(repository)
    ready = [file for file in files if file.endswith(".gguf") and not re.search(r"-of-\d|mmproj", file)]
    if ready:
        best = max(ready, key=lambda file: [kind in file.upper() for kind in ("Q4_K_M", "Q4_", "Q8_0")])
        return Path(hub.hf_hub_download(repository, best, local_dir=parts))
    for file in set(files) & set(_SMALL_FILES):
        hub.hf_hub_download(repository, file, local_dir=parts)
    weights = [file for file in files if re.fullmatch(r"model[^/]*\.safetensors", file)]
    if not (weights and _convertible(parts)):
        raise InputError(f"{repository} has no GGUF file, and TDR converts only the SmolLM2 family. {_ADVICE}")
    for file in weights:
        hub.hf_hub_download(repository, file, local_dir=parts)
    return convert_to_gguf(parts)


def _convertible(folder: Path) -> bool:
    if not all((folder / file).exists() for file in _SMALL_FILES[:3]):
        return False
    config, tokenizer = (json.loads((folder / file).read_bytes()) for file in _SMALL_FILES[:2])
    steps = [step["type"] for step in (tokenizer.get("pre_tokenizer") or {}).get("pretokenizers", [])]
    return config.get("model_type") == "llama" and not config.get("rope_scaling") and steps == ["Digits", "ByteLevel"]


def convert_to_gguf(folder: Path) -> Path:
    """Write a folder of safetensors as GGUF, in 4 bits but for the embeddings, which also give the logits."""
    config, target = json.loads((folder / "config.json").read_bytes()), folder / "converted.gguf"
    heads = {"attn_q": config["num_attention_heads"], "attn_k": config["num_key_value_heads"]}
    writer = gguf.GGUFWriter(target, "llama")
    writer.add_context_length(config["max_position_embeddings"])
    writer.add_embedding_length(config["hidden_size"])
    writer.add_block_count(config["num_hidden_layers"])
    writer.add_feed_forward_length(config["intermediate_size"])
    writer.add_head_count(heads["attn_q"])
    writer.add_head_count_kv(heads["attn_k"])
    writer.add_layer_norm_rms_eps(config["rms_norm_eps"])
    writer.add_rope_freq_base(config["rope_theta"])
    _add_vocabulary(writer, folder)
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config["num_hidden_layers"])
    for source, kind, raw in tqdm(list(_tensors(folder)), desc="Converting", unit=" tensors", disable=None):
        name = names.get_name(source, try_suffixes=(".weight",)) or source
        values = (raw.astype(np.uint32) << 16).view(np.float32) if kind == "BF16" else raw.astype(np.float32)
        count = heads.get(name.split(".")[-2])
        if count:  # llama.cpp rotates neighbouring rows, not halves
            values = values.reshape(count, 2, -1, values.shape[1]).swapaxes(1, 2).reshape(values.shape)
        stored = _quantization(name, values.ndim)
        writer.add_tensor(name, gguf.quantize(values, stored), raw_dtype=stored)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    with target.open("rb") as file:
        os.fsync(file.fileno())
    return target


def _quantization(tensor_name: str, dimensions: int) -> gguf.GGMLQuantizationType:
    if dimensions == 1:
        return gguf.GGMLQuantizationType.F32
    if tensor_name.startswith("blk."):
        return gguf.GGMLQuantizationType.Q4_0
    return gguf.GGMLQuantizationType.Q8_0


def _add_vocabulary(writer: gguf.GGUFWriter, folder: Path) -> None:
    tokenizer = json.loads((folder / "tokenizer.json").read_bytes())
    special = {token["content"]: token["id"] for token in tokenizer["added_tokens"]}
    ids = tokenizer["model"]["vocab"] | special
    tokens = sorted(ids, key=ids.get)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)


def _tensors(folder: Path) -> Iterator[tuple[str, str, Any]]:
    """Read by hand, because numpy has no bfloat16 for the safetensors package to load into."""
    for file in sorted(folder.glob("*.safetensors")):
        content = np.memmap(file, mode="r")
        start = 8 + int.from_bytes(content[:8].tobytes(), "little")
        for name, tensor in json.loads(content[8:start].tobytes()).items():
            if name != "__metadata__":
                first, last = tensor["data_offsets"]
                raw = content[start + first : start + last].view(_DTYPES[tensor["dtype"]])
                yield name, tensor["dtype"], np.asarray(raw).reshape(tensor["shape"])
