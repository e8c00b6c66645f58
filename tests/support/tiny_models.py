"""Tiny GGUF files with random weights, one for each way that models keep their past."""

import gguf
import numpy as np

WIDTH, HEADS, LAYERS, HIDDEN, STATE = 64, 2, 2, 128, 16
KINDS = {"full": "llama", "sliding": "gemma2", "recurrent": "mamba", "hybrid": "lfm2"}
TEMPLATE = (
    "{% for m in messages %}<|start|>{{ m.role }}\n{{ m.content }}<|end|>\n{% endfor %}"
    "{% if add_generation_prompt %}<|start|>assistant\n{% endif %}"
)
CONTROLS = ["<|start|>", "<|end|>"]
GAP_MARKS = ["<|fim_prefix|>", "<|fim_suffix|>", "<|fim_middle|>"]


def write_tiny_model(path, kind, template=TEMPLATE, fills=False):
    writer = gguf.GGUFWriter(path, KINDS[kind])
    controls = CONTROLS + GAP_MARKS * fills
    size = _add_vocabulary(writer, template, controls)
    writer.add_context_length(4096)
    writer.add_embedding_length(WIDTH)
    writer.add_block_count(LAYERS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_feed_forward_length(0 if kind == "recurrent" else HIDDEN)
    writer.add_head_count(0 if kind == "recurrent" else HEADS)
    final_norm = "token_embd_norm" if kind == "hybrid" else "output_norm"
    shapes = {"token_embd.weight": (size, WIDTH), f"{final_norm}.weight": (WIDTH,)}
    if kind != "sliding":
        shapes["output.weight"] = (size, WIDTH)
    for layer in range(LAYERS):
        shapes |= {f"blk.{layer}.{n}": s for n, s in _layer(writer, kind, layer).items()}
    random = np.random.default_rng(7)
    for name, shape in shapes.items():
        weights = random.normal(0, 1.5 / np.sqrt(shape[-1]), shape).astype(np.float32)
        if "norm" in name:
            weights += 1
        elif name.endswith("ssm_a"):
            weights = -np.abs(weights) / 8
        elif name in ("output.weight", "token_embd.weight"):
            weights[-len(controls) :] /= 100  # So that the model never ends its reply.
        writer.add_tensor(name, weights)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def _add_vocabulary(writer, template, controls):
    """Printable ASCII, a character to a token, so that any reply tokenizes back to itself."""
    letters = [chr(code) for code in range(33, 127)] + ["Ġ", "Ċ"]
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("gpt-2")
    writer.add_token_list(letters + controls)
    writer.add_token_types([1] * len(letters) + [3] * len(controls))
    writer.add_token_merges(["ÿ ÿ"])
    writer.add_bos_token_id(len(letters))
    writer.add_eos_token_id(len(letters) + 1)
    writer.add_add_bos_token(False)
    if template:
        writer.add_chat_template(template)
    return len(letters) + len(controls)


def _layer(writer, kind, layer):
    square, norm = (WIDTH, WIDTH), (WIDTH,)
    if kind == "recurrent":
        inner = 2 * WIDTH
        if not layer:
            writer.add_ssm_conv_kernel(4)
            writer.add_ssm_inner_size(inner)
            writer.add_ssm_state_size(STATE)
            writer.add_ssm_time_step_rank(4)
        return {
            "attn_norm.weight": norm,
            "ssm_in.weight": (2 * inner, WIDTH),
            "ssm_conv1d.weight": (inner, 4),
            "ssm_conv1d.bias": (inner,),
            "ssm_x.weight": (4 + 2 * STATE, inner),
            "ssm_dt.weight": (inner, 4),
            "ssm_dt.bias": (inner,),
            "ssm_a": (inner, STATE),
            "ssm_d": (inner,),
            "ssm_out.weight": (WIDTH, inner),
        }
    shapes = {"attn_norm": norm, "ffn_norm": norm, "ffn_down": (WIDTH, HIDDEN)}
    shapes |= {"ffn_gate": (HIDDEN, WIDTH), "ffn_up": (HIDDEN, WIDTH)}
    if kind == "hybrid" and not layer:
        writer.add_head_count_kv([0, HEADS])
        writer.add_shortconv_l_cache(3)
        shapes |= {"shortconv.conv": (WIDTH, 3), "shortconv.out_proj": square}
        shapes["shortconv.in_proj"] = (3 * WIDTH, WIDTH)
    else:
        shapes |= {f"attn_{part}": square for part in ("q", "k", "v", "output")}
    if kind == "hybrid" and layer:
        shapes |= {"attn_q_norm": (WIDTH // HEADS,), "attn_k_norm": (WIDTH // HEADS,)}
    if kind == "sliding":
        shapes |= {"post_attention_norm": norm, "post_ffw_norm": norm}
        if not layer:
            writer.add_sliding_window(16)
    return {f"{name}.weight": shape for name, shape in shapes.items()}
