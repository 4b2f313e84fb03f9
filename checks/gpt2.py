"""Check the GPT-2 example against the transformers library on published weights, and compare their speed.

PyTorch runs a plain loop over the model with its key-value cache. The two take turns, and each keeps its best rate.
Neither counts the prompt or the first two tokens.
"""

import argparse
import re
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

import numpy as np
import torch
import transformers
from huggingface_hub import snapshot_download

from bench.report import print_heading, print_row, processor

MODELS = ["distilbert/distilgpt2", "openai-community/gpt2"]
FILES = ["config.json", "model.safetensors", "vocab.json", "merges.txt"]
PROMPT = "The carpenter cut a tenon on the end of each rail, and"
TOKENS, UNTIMED_TOKENS, TURNS = 50, 2, 3
# Logits are around -100, where f32 has steps of 8e-6.
LOGIT_TOLERANCE, LOSS_TOLERANCE = 2e-3, 1e-3
TEXTS = [
    "",
    "I'm sure they'll say it's John's, we've won, you're late, he'd've gone, DON'T shout 'twas",
    "  two before,   three between\tand a tab \n\n\nlines\r\nand after  ",
    "naïve café Zürich ﬁnal e\u0301 Ελληνικά русский 日本語のテキスト 한국어 العربية हिन्दी",
    "👩‍👩‍👧 🇳🇴 ∑x² ≤ ½ Ⅷ ٣٤٥ 3.14159 1,000,000 0xFF",
    "a\u00a0b \u2003 c\u3000\u3000d\u0085\u0085e \u180e\u180ef \u200b\u2028\u2029g \x1c\x1fh\x0b\x0c \x7f\u00ad",
    "one<|endoftext|>two <|endoftext|> <|endoftext|><|endoftext|><|endoftext",
    "a" * 1001 + " " + "=" * 333 + " " * 70 + "ab" * 200,
    Path(__file__).read_text(),
]


def require(condition: bool, problem: str) -> None:
    if not condition:
        sys.exit(problem)


def run_example(*command: object) -> tuple[str, str]:
    done = subprocess.run([*map(str, command)], capture_output=True, check=False)
    output, messages = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
    require(done.returncode == 0, f"exit code {done.returncode}: {messages}")
    return output, messages


def check_tokens(example: Path, folder: str, tokenizer: Any) -> None:
    random = np.random.default_rng(1)
    for text in [*TEXTS, "".join(random.choice(list("".join(TEXTS[:-2])), 20000))]:
        ids = [int(line) for line in run_example(example, "tokenize", folder, "--prompt", text)[0].split()]
        require(ids == tokenizer.encode(text, verbose=False), f"{folder}: other token ids for {text[:100]!r}")


def load(folder: object) -> Any:
    return transformers.GPT2LMHeadModel.from_pretrained(folder, dtype=torch.float32).eval()


def generate_with_torch(model: Any, prompt: list[int]) -> tuple[Any, float]:
    """The logits of each greedy step, and tokens a second."""
    tokens, cache, logits, times = torch.tensor([prompt]), None, [], []
    with torch.inference_mode():
        for _ in range(TOKENS):
            output = model(tokens, cache=cache, use_cache=True)
            logits.append(output.logits[0, -1].numpy())
            tokens, cache = torch.tensor([[logits[-1].argmax()]]), output.cache
            times.append(time.perf_counter())
    return np.stack(logits), (TOKENS - UNTIMED_TOKENS) / (times[-1] - times[UNTIMED_TOKENS - 1])


def compare_generation(example: Path, folder: str, tokenizer: Any, scratch: Path) -> list[str]:
    model, prompt = load(folder), tokenizer.encode(PROMPT)
    path, ours, theirs, error = scratch / "logits.npy", 0.0, 0.0, 0.0
    for _ in range(TURNS):
        command = example, "generate", folder, "--prompt", PROMPT, "--tokens", TOKENS, "--logits", path
        text, messages = run_example(*command)
        logits, rate = generate_with_torch(model, prompt)
        expected = tokenizer.decode(prompt + logits.argmax(1).tolist(), clean_up_tokenization_spaces=False)
        require(text == expected + "\n", f"{folder}: the text is {text!r}, not {expected!r}")
        error = max(error, float(np.abs(np.load(path) - logits).max()))
        require(np.allclose(np.load(path), logits, 0, LOGIT_TOLERANCE), f"{folder}: logits are off by {error}")
        ours, theirs = max(ours, float(re.findall(r"([\d.]+) a second", messages)[0])), max(theirs, rate)
    gigabytes = sum(parameter.nbytes for parameter in model.parameters()) / 1e9
    return [f"{error:.1e}", f"{ours:.1f}", f"{theirs:.1f}", f"{ours / theirs:.2f}x", f"{ours * gigabytes:.1f}"]


def check_tuning(example: Path, folder: str, tokenizer: Any, scratch: Path) -> str:
    """Both take two steps on a text so short that it is the only passage. Then transformers loads Tenon's result."""
    tokens, model, rate = torch.tensor([tokenizer.encode(PROMPT)]), load(folder), 1e-5
    command = example, "tune", folder, "--prompt", PROMPT, "--steps", 2, "--batch", 1, "--rate", rate
    ours = [float(loss) for loss in re.findall(r"loss (\S+)", run_example(*command, "--output", scratch)[0])]
    ours.append(load(scratch)(tokens, labels=tokens).loss.item())

    groups = [{"params": [p], "weight_decay": 0.01 * (p.dim() > 1)} for p in model.parameters()]
    optimizer, theirs = torch.optim.AdamW(groups), []
    for share in (1, 0.5):  # of the rate, on a cosine of two steps
        loss = model(tokens, labels=tokens).loss
        theirs.append(loss.item())
        loss.backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1)
        for group in optimizer.param_groups:
            group["lr"] = rate * share
        optimizer.step()
        optimizer.zero_grad()
    theirs.append(model(tokens, labels=tokens).loss.item())
    require(np.allclose(ours, theirs, 0, LOSS_TOLERANCE), f"{folder}: tuning gives the losses {ours}, not {theirs}")
    return f"Tuning takes the loss from {ours[0]:.4f} to {ours[-1]:.4f}, and in PyTorch to {theirs[-1]:.4f}."


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("example", type=Path, help="the gpt2 program")
    parser.add_argument("models", nargs="*", default=MODELS, help="folders, or names on Hugging Face")
    options = parser.parse_args()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    folders = [
        name if Path(name).is_dir() else snapshot_download(name, allow_patterns=FILES) for name in options.models
    ]
    tokenizers = [transformers.AutoTokenizer.from_pretrained(folder) for folder in folders]

    versions = f"PyTorch {torch.__version__} on {torch.get_num_threads()} threads"
    print(f"{processor()}. {versions}, transformers {transformers.__version__}. {TOKENS} greedy tokens.")
    titles = ["Model", "Largest logit difference", "Tenon, tokens/s", "PyTorch, tokens/s", "Speed-up"]
    print_heading([*titles, "Tenon's weights read, GB/s"])
    with tempfile.TemporaryDirectory() as scratch:
        for name, folder, tokenizer in zip(options.models, folders, tokenizers, strict=True):
            check_tokens(options.example, folder, tokenizer)
            print_row(name, *compare_generation(options.example, folder, tokenizer, Path(scratch)))
        print("\nToken ids and greedy text are the same.", flush=True)
        print(check_tuning(options.example, folders[0], tokenizers[0], Path(scratch)))


if __name__ == "__main__":
    main()
