"""Converts a Llama-architecture repository to a quantized GGUF file, and checks the result.

This needs torch and llama.cpp, so it runs as a process of its own:
`python -m orbit_lsp.models.hub.convert SOURCE TARGET QUANTIZATION`. Each line it prints is a
progress message.
"""

import math
import sys
from pathlib import Path
from typing import Any

import gguf
import numpy as np
import torch
import transformers
from safetensors import safe_open

from orbit_lsp.core.errors import OrbitError, UsageError
from orbit_lsp.models.host.llama import Llama, quantize
from orbit_lsp.models.host.options import LoadOptions

# Digits, contractions, runs of spaces and other scripts are where pre-tokenizers differ.
_PROBE = '''def median(values, fallback=12345):
    """It's the middle value, or WE'LL return café → 日本."""

    ordered = sorted(values)  # cost: O(n log n)!!
    return ordered[len(ordered) // 2] if ordered else fallback
'''
# llama.cpp knows pre-tokenizers by name; the right one is the one that splits the probe alike.
_PRE_TOKENIZERS = ("smollm", "llama-bpe", "gpt-2", "qwen2", "tekken", "deepseek-coder")
# Rounding to 16 bits alone leaves about 0.9999; a misplaced tensor leaves far less.
_LEAST_CORRELATION = 0.995


def convert(source: Path, target: Path, quantization: str) -> None:
    config = transformers.AutoConfig.from_pretrained(source)
    tokenizer = transformers.AutoTokenizer.from_pretrained(source)
    full, quantized = target.with_suffix(".f16.part"), target.with_suffix(".part")
    try:
        print("Converting the weights", flush=True)
        splitter = _find_pre_tokenizer(source, full, config, tokenizer)
        writer = _describe(source, full, config, tokenizer, splitter)
        _add_tensors(writer, source, config)
        _write(writer)
        print("Comparing with transformers", flush=True)
        correlation = logit_correlation(source, full)
        if not correlation >= _LEAST_CORRELATION:
            raise UsageError(
                f"The converted model disagrees with transformers (logits correlate at "
                f"{correlation:.3f}). Use a GGUF repository of this model instead."
            )
        print(f"Quantizing to {quantization} (logits correlate at {correlation:.5f})", flush=True)
        quantize(full, quantized, quantization)
        quantized.replace(target)
    finally:
        full.unlink(missing_ok=True)
        quantized.unlink(missing_ok=True)


def logit_correlation(source: Path, converted: Path) -> float:
    """How alike transformers and llama.cpp score the next token, at the probe's worst position."""
    tokens = transformers.AutoTokenizer.from_pretrained(source)(_PROBE).input_ids
    with Llama(LoadOptions(str(converted), context_size=512, gpu_layers=0)) as llama:
        ours = llama.decode(tokens, position=0, outputs=len(tokens)).copy()
    reference = transformers.AutoModelForCausalLM.from_pretrained(source, dtype="auto")
    # At 16 bits the reference itself drifts, and all of it at 32 may not fit in memory.
    for module in reference.modules():
        module.register_forward_pre_hook(_widen)
        module.register_forward_hook(_discard)
    with torch.inference_mode():
        theirs = reference(torch.tensor([tokens])).logits[0].numpy()
    return min(float(np.corrcoef(a, b)[0, 1]) for a, b in zip(ours, theirs, strict=True))


def _widen(module: Any, *_: Any) -> None:
    for name, weights in list(module.named_parameters(recurse=False)):
        setattr(module, name, torch.nn.Parameter(weights.float(), requires_grad=False))


def _discard(module: Any, *_: Any) -> None:
    """Each module runs once, so its weights can go."""
    for name, _weights in list(module.named_parameters(recurse=False)):
        setattr(module, name, None)


def _find_pre_tokenizer(source: Path, scratch: Path, config: Any, tokenizer: Any) -> str:
    if (source / "tokenizer.model").exists():
        return "default"
    expected = tokenizer(_PROBE, add_special_tokens=False).input_ids
    for name in _PRE_TOKENIZERS:
        _write(_describe(source, scratch, config, tokenizer, name))
        with Llama(LoadOptions(str(scratch), vocabulary_only=True)) as llama:
            if llama.tokenize(_PROBE) == expected:
                return name
    raise UsageError("Orbit cannot convert this model's tokenizer. Use a GGUF repository of it.")


def _describe(
    source: Path, path: Path, config: Any, tokenizer: Any, splitter: str
) -> gguf.GGUFWriter:
    writer = gguf.GGUFWriter(path, "llama", use_temp_file=True)
    writer.add_file_type(gguf.LlamaFileType.MOSTLY_F16)
    writer.add_vocab_size(config.vocab_size)
    writer.add_context_length(config.max_position_embeddings)
    writer.add_embedding_length(config.hidden_size)
    writer.add_block_count(config.num_hidden_layers)
    writer.add_feed_forward_length(config.intermediate_size)
    writer.add_head_count(config.num_attention_heads)
    writer.add_head_count_kv(config.num_key_value_heads)
    writer.add_key_length(config.head_dim)
    writer.add_value_length(config.head_dim)
    writer.add_layer_norm_rms_eps(config.rms_norm_eps)
    writer.add_rope_dimension_count(config.head_dim)
    writer.add_rope_freq_base(config.rope_parameters["rope_theta"])
    if config.rope_parameters["rope_type"] == "linear":
        writer.add_rope_scaling_type(gguf.RopeScalingType.LINEAR)
        writer.add_rope_scaling_factor(config.rope_parameters["factor"])
    _add_vocabulary(writer, source, config.vocab_size, tokenizer, splitter)
    return writer


def _add_vocabulary(
    writer: gguf.GGUFWriter, source: Path, size: int, tokenizer: Any, splitter: str
) -> None:
    rows = [(f"[PAD{i}]".encode(), 0.0, gguf.TokenType.UNUSED) for i in range(size)]
    sentencepiece = splitter == "default"
    if sentencepiece:
        pieces = list(gguf.SentencePieceVocab(source).sentencepiece_tokens())
        rows[: len(pieces)] = pieces
    else:
        for text, i in tokenizer.get_vocab().items():
            rows[i] = (text.encode(), 0.0, gguf.TokenType.NORMAL)
    for i, added in tokenizer.added_tokens_decoder.items():
        if rows[i][2] != gguf.TokenType.UNKNOWN:
            kind = gguf.TokenType.CONTROL if added.special else gguf.TokenType.USER_DEFINED
            rows[i] = (added.content.encode(), 0.0, kind)
    writer.add_tokenizer_model("llama" if sentencepiece else "gpt2")
    writer.add_tokenizer_pre(splitter)
    writer.add_token_list([row[0] for row in rows])
    writer.add_token_scores([row[1] for row in rows])
    writer.add_token_types([row[2] for row in rows])
    gguf.SpecialVocab(source, load_merges=not sentencepiece, n_vocab=size).add_to_gguf(writer)


def _add_tensors(writer: gguf.GGUFWriter, source: Path, config: Any) -> None:
    names = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, config.num_hidden_layers)
    for shard in sorted(source.glob("*.safetensors")):
        with safe_open(shard, framework="pt") as tensors:
            for name in tensors.keys():  # noqa: SIM118 (not a dict)
                if name.endswith("rotary_emb.inv_freq"):
                    continue
                new_name = names.get_name(name, try_suffixes=(".weight", ".bias"))
                if new_name is None:
                    raise UsageError(f"Orbit cannot convert {name}. Use a GGUF repository.")
                tensor = tensors.get_tensor(name)
                if ".q_proj." in name or ".k_proj." in name:
                    # transformers rotates a head's two halves; llama.cpp rotates neighbours.
                    halves = tensor.reshape(-1, 2, config.head_dim // 2, *tensor.shape[1:])
                    tensor = halves.transpose(1, 2).reshape(tensor.shape)
                kind = torch.float16 if tensor.ndim > 1 else torch.float32
                writer.add_tensor(new_name, tensor.to(kind).numpy())
    if config.rope_parameters["rope_type"] == "llama3":
        writer.add_tensor("rope_freqs.weight", _llama3_stretch(config))


def _llama3_stretch(config: Any) -> Any:
    """The factor by which Llama 3 slows each rotation: slow ones fully, fast ones not at all."""
    rope = config.rope_parameters
    speeds = rope["rope_theta"] ** -(np.arange(0, config.head_dim, 2) / config.head_dim)
    turns = speeds * rope["original_max_position_embeddings"] / (2 * math.pi)
    kept = np.interp(turns, [rope["low_freq_factor"], rope["high_freq_factor"]], [0, 1])
    return (1 / (kept + (1 - kept) / rope["factor"])).astype(np.float32)


def _write(writer: gguf.GGUFWriter) -> None:
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


if __name__ == "__main__":
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        convert(Path(sys.argv[1]), Path(sys.argv[2]), sys.argv[3])
    except (OrbitError, OSError) as error:
        sys.exit(str(error))
