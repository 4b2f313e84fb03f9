"""Check the Llama example against transformers and llama.cpp on published weights, and time it beside llama.cpp.

The model is written as GGUF in f16, and llama.cpp makes the quantised files from that. The two programs take turns,
and each keeps its best rates. Loading, compiling and warming up count in neither.
"""

import argparse
import json
import os
import tempfile
import time
from pathlib import Path
from typing import Any

import gguf
import llama_cpp
import numpy as np
import torch
import transformers
from huggingface_hub import snapshot_download

from bench.report import print_heading, print_row, processor
from checks.gpt2 import TEXTS, require, run_example

FILES = ["config.json", "generation_config.json", "tokenizer*.json", "chat_template.jinja", "model*.safetensors*"]
QUESTION = "Why does a carpenter cut a tenon on the end of a rail?"
PROMPT, GENERATED, TURNS = 128, 64, 5
# The cache holds f16. Logits reach 30.
LOGIT_TOLERANCE = 0.05
# About what llama.cpp's own rounding of activations moves them by.
FIXED_POINT_TOLERANCE = 0.2
NAMES = gguf.get_tensor_name_map(gguf.MODEL_ARCH.LLAMA, 1000)


def reordered(name: str, weights: Any, config: Any, interleave: bool) -> Any:
    """GGUF interleaves the halves of each head of the queries and keys."""
    if "q_proj" not in name and "k_proj" not in name:
        return weights
    halves = (2, config.head_dim // 2) if interleave else (config.head_dim // 2, 2)
    return weights.reshape(-1, *halves, config.hidden_size).swapaxes(1, 2).reshape(weights.shape)


def write_gguf(path: Path, folder: Path, model: Any, tokenizer: Any) -> None:
    config, writer = model.config, gguf.GGUFWriter(path, "llama")
    sizes = {
        "block_count": config.num_hidden_layers,
        "context_length": config.max_position_embeddings,
        "embedding_length": config.hidden_size,
        "feed_forward_length": config.intermediate_size,
        "attention.head_count": config.num_attention_heads,
        "attention.head_count_kv": config.num_key_value_heads,
    }
    for key, size in sizes.items():
        writer.add_uint32(f"llama.{key}", size)
    writer.add_float32("llama.rope.freq_base", config.rope_parameters["rope_theta"])
    writer.add_float32("llama.attention.layer_norm_rms_epsilon", config.rms_norm_eps)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    ids = range(config.vocab_size)
    writer.add_token_list(tokenizer.convert_ids_to_tokens(list(ids)))
    writer.add_token_types([gguf.TokenType(3 if i in tokenizer.added_tokens_decoder else 1) for i in ids])
    gguf.SpecialVocab(folder, load_merges=True).add_to_gguf(writer, quiet=True)
    for name, parameter in model.named_parameters():
        weights = reordered(name, parameter.detach().numpy(), config, interleave=True)
        writer.add_tensor(NAMES.get_name(name, [".weight"]), weights.astype("f2" if weights.ndim > 1 else "f4"))
    for step in (writer.write_header_to_file, writer.write_kv_data_to_file, writer.write_tensors_to_file, writer.close):
        step()


def quantize(source: Path, kind: str) -> Path:
    path, options = source.with_stem(kind), llama_cpp.llama_model_quantize_default_params()
    options.ftype = gguf.LlamaFileType[f"MOSTLY_{kind}"]
    require(llama_cpp.llama_model_quantize(bytes(source), bytes(path), options) == 0, f"cannot quantise to {kind}")
    return path


def take_weights(model: Any, path: Path) -> None:
    """Gives the model the file's weights, as the gguf package decodes them."""
    tensors = {tensor.name: tensor for tensor in gguf.GGUFReader(path).tensors}
    for name, parameter in model.named_parameters():
        tensor = tensors[NAMES.get_name(name, [".weight"])]
        weights = gguf.dequantize(tensor.data, tensor.tensor_type)
        parameter.data = torch.tensor(reordered(name, weights, model.config, interleave=False))


def check_tokens(example: Path, source: Path, folder: Path, tokenizer: Any) -> None:
    def ids(*options: str) -> list[int]:
        return [int(line) for line in run_example(example, source, "--tokenize", *options)[0].split()]

    published = transformers.PreTrainedTokenizerFast(tokenizer_file=str(folder / "tokenizer.json"))
    for text in TEXTS:
        require(ids("--raw", "--prompt", text) == published.encode(text), f"{source}: other ids for {text[:100]!r}")
    chat = tokenizer.apply_chat_template([{"role": "user", "content": QUESTION}], add_generation_prompt=True)
    require(ids("--prompt", QUESTION) == chat["input_ids"], f"{source}: other ids for a chat")


def generate(example: Path, source: Path, prompt: list[int], *options: object) -> Any:
    command = example, source, "--tokens", ",".join(map(str, prompt)), "--generate", GENERATED, "--json", *options
    return json.loads(run_example(*command)[0])


def logit_difference(example: Path, source: Path, model: Any, prompt: list[int], scratch: Path) -> str:
    """With the prompt in floats, and as by default."""
    differences = []
    for options, tolerance in (["--exact"], LOGIT_TOLERANCE), ([], FIXED_POINT_TOLERANCE):
        tokens = generate(example, source, prompt, "--logits", scratch / "logits.npy", *options)["tokens"]
        with torch.inference_mode():
            expected = model(torch.tensor([prompt + tokens[:-1]])).logits[0, -GENERATED:].numpy()
        differences.append(np.abs(np.load(scratch / "logits.npy") - expected).max())
        require(differences[-1] <= tolerance, f"{source}: with {options}, logits are off by {differences[-1]}")
    return " and ".join(f"{difference:.3f}" for difference in differences)


def time_llama_cpp(path: Path, prompt: list[int]) -> list[float]:
    """The seconds for the prompt and for the rest, in the second of two runs."""
    cores = len(os.sched_getaffinity(0))
    peer = llama_cpp.Llama(str(path), n_ctx=256, n_threads=cores, n_threads_batch=cores, flash_attn=True, verbose=False)
    for count in (2, GENERATED):
        peer.reset()
        tokens, times = prompt, [time.perf_counter()]
        for _ in range(count):
            peer.eval(tokens)
            tokens = [int(np.ctypeslib.as_array(llama_cpp.llama_get_logits(peer.ctx), [peer.n_vocab()]).argmax())]
            times.append(time.perf_counter())
    return [times[1] - times[0], times[-1] - times[1]]


def compare_speed(example: Path, path: Path, prompt: list[int], turns: int) -> list[str]:
    seconds = []
    for _ in range(turns):
        report = generate(example, path, prompt)
        seconds.append([[report["prompt_ms"] / 1e3, report["generate_ms"] / 1e3], time_llama_cpp(path, prompt)])
    rates = np.array([PROMPT, GENERATED - 1]) / np.min(seconds, axis=0)
    return [cell for ours, theirs in rates.T for cell in (f"{ours:.0f}", f"{theirs:.0f}", f"{ours / theirs:.2f}x")]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", type=Path, help="the llama program")
    parser.add_argument("--model", default="HuggingFaceTB/SmolLM2-135M-Instruct", help="one of the SmolLM2 family")
    parser.add_argument("--kinds", nargs="+", default=["F16", "Q8_0", "Q4_0", "Q4_K_M", "Q5_K_M"], help="of weights")
    parser.add_argument("--turns", type=int, default=TURNS)
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    quiet = llama_cpp.llama_log_callback(lambda *_: None)
    llama_cpp.llama_log_set(quiet, None)
    example, folder = options.example, Path(snapshot_download(options.model, allow_patterns=FILES))
    tokenizer = transformers.AutoTokenizer.from_pretrained(folder)
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32).eval()
    prompt = tokenizer.encode(TEXTS[-1])[:PROMPT]

    print(f"{processor()}. {options.model}, llama-cpp-python {llama_cpp.__version__}. Tokens a second.")
    with tempfile.TemporaryDirectory() as name:
        scratch, halves = Path(name), Path(name) / "F16.gguf"
        write_gguf(halves, folder, model, tokenizer)
        for source in (folder, halves):
            check_tokens(example, source, folder, tokenizer)
        difference = logit_difference(example, folder, model, prompt, scratch)
        print(f"Token ids are the same. The folder's logits differ by {difference} at most.")
        rates = [f"{part}: {who}" for part in ("Prompt", "Generation") for who in ("Tenon", "llama.cpp", "ratio")]
        print_heading(["Weights", "Logits off by: exact, default", *rates])
        for kind in options.kinds:
            path = halves if kind == "F16" else quantize(halves, kind)
            take_weights(model, path)
            difference = logit_difference(example, path, model, prompt, scratch)
            print_row(kind, difference, *compare_speed(example, path, prompt, options.turns))


if __name__ == "__main__":
    main()
