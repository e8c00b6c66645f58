"""Conversion of tiny Llama repositories, checked against transformers."""

import inspect
import textwrap

import pytest
import sentencepiece
import tokenizers
import torch
import transformers

from orbit_lsp.core.errors import UsageError
from orbit_lsp.models.host.llama import Llama
from orbit_lsp.models.host.options import LoadOptions
from orbit_lsp.models.hub import convert

CORPUS = inspect.getsource(textwrap).splitlines()
LLAMA3 = {
    "rope_type": "llama3",
    "factor": 8.0,
    "low_freq_factor": 1.0,
    "high_freq_factor": 4.0,
    "original_max_position_embeddings": 32,
}


def byte_pairs(folder):
    trained = tokenizers.ByteLevelBPETokenizer()
    trained.train_from_iterator(CORPUS, 400, special_tokens=["<s>", "</s>"], show_progress=False)
    trained.save(str(folder / "tokenizer.json"))
    file = str(folder / "tokenizer.json")
    transformers.PreTrainedTokenizerFast(tokenizer_file=file, eos_token="</s>").save_pretrained(
        folder
    )


def sentence_pieces(folder):
    options = {"vocab_size": 400, "model_type": "bpe", "byte_fallback": True, "minloglevel": 2}
    prefix = str(folder / "tokenizer")
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(CORPUS), model_prefix=prefix, **options
    )
    (folder / "tokenizer_config.json").write_text('{"tokenizer_class": "LlamaTokenizer"}')


def repository(folder, write_tokenizer, rope=None):
    write_tokenizer(folder)
    torch.manual_seed(0)
    config = transformers.LlamaConfig(
        vocab_size=400,
        hidden_size=128,
        intermediate_size=128,
        num_hidden_layers=2,
        num_attention_heads=4,
        num_key_value_heads=2,
        initializer_range=0.15,
        rope_parameters={"rope_type": "default", "rope_theta": 10000.0} | (rope or {}),
    )
    transformers.LlamaForCausalLM(config).save_pretrained(folder)
    return folder


@pytest.mark.parametrize(
    ("write_tokenizer", "rope"),
    [
        (byte_pairs, None),
        (byte_pairs, LLAMA3),
        (sentence_pieces, {"rope_type": "linear", "factor": 2.0}),
    ],
)
def test_the_quantized_file_agrees_with_transformers(tmp_path, write_tokenizer, rope):
    source, target = repository(tmp_path, write_tokenizer, rope), tmp_path / "model.gguf"
    convert.convert(source, target, "Q8_0")
    assert convert.logit_correlation(source, target) > 0.98
    expected = transformers.AutoTokenizer.from_pretrained(source)(
        "wrap the text", add_special_tokens=False
    )
    with Llama(LoadOptions(str(target), vocabulary_only=True)) as llama:
        assert llama.tokenize("wrap the text") == expected.input_ids


def test_a_conversion_that_disagrees_is_not_kept(tmp_path):
    source = repository(tmp_path, byte_pairs, {"rope_type": "yarn", "factor": 4.0})
    with pytest.raises(UsageError, match="disagrees with transformers"):
        convert.convert(source, tmp_path / "model.gguf", "Q8_0")
    assert not list(tmp_path.glob("model.*part")) + list(tmp_path.glob("*.gguf"))
