"""Tests the GPT-2 example on a tiny model, against the network written out in plain Python."""

import json
import math
import random
import re
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tiny_models import LETTERS, add, dot, read_floats, safetensors

PROGRAM = sys.argv.pop(1)
WIDTH, HEADS, LAYERS, CONTEXT = 12, 3, 2, 21
MERGES = ["h e", "t h", "Ġ t", "Ġt he", "' s", "a a", "Ġ Ġ", "Ã ©", "e 1"]
VOCABULARY = [*LETTERS, *(merge.replace(" ", "") for merge in MERGES), "<|endoftext|>"]
CONFIG = {"n_embd": WIDTH, "n_head": HEADS, "n_layer": LAYERS, "n_positions": CONTEXT, "vocab_size": len(VOCABULARY)}


def random_weights():
    """Matrices are lists of rows."""
    generator = random.Random(1)

    def vector(size, mean=0):
        return [mean + generator.randint(-128, 128) / 256 for _ in range(size)]

    weights = {"wte.weight": [vector(WIDTH) for _ in VOCABULARY], "wpe.weight": [vector(WIDTH) for _ in range(CONTEXT)]}
    sizes = {"attn.c_attn": (1, 3), "attn.c_proj": (1, 1), "mlp.c_fc": (1, 4), "mlp.c_proj": (4, 1)}
    for layer in range(LAYERS):
        for name, (inputs, outputs) in sizes.items():
            weights[f"h.{layer}.{name}.weight"] = [vector(outputs * WIDTH) for _ in range(inputs * WIDTH)]
            weights[f"h.{layer}.{name}.bias"] = vector(outputs * WIDTH)
    for name in ["ln_f", *(f"h.{layer}.ln_{i}" for layer in range(LAYERS) for i in (1, 2))]:
        weights[f"{name}.weight"], weights[f"{name}.bias"] = vector(WIDTH, 1), vector(WIDTH)
    return weights


WEIGHTS = random_weights()


def dense(name, x):
    return add([dot(x, column) for column in zip(*WEIGHTS[name + ".weight"], strict=True)], WEIGHTS[name + ".bias"])


def layer_norm(name, x):
    centred = [value - sum(x) / WIDTH for value in x]
    deviation = math.sqrt(dot(centred, centred) / WIDTH + 1e-5)
    scaled = [value / deviation * scale for value, scale in zip(centred, WEIGHTS[name + ".weight"], strict=True)]
    return add(scaled, WEIGHTS[name + ".bias"])


def attend(rows):
    """Each row holds a query, a key and a value. The last row's query looks at them all."""
    depth, mixed = WIDTH // HEADS, []
    for first in range(0, WIDTH, depth):
        scores = [math.exp(dot(rows[-1][first:][:depth], row[WIDTH + first :][:depth]) / depth**0.5) for row in rows]
        mixed += [dot(scores, [row[2 * WIDTH + first + i] for row in rows]) / sum(scores) for i in range(depth)]
    return mixed


def expected_logits(tokens):
    earlier, logits = [[] for _ in range(LAYERS)], []
    for position, token in enumerate(tokens):
        x = add(WEIGHTS["wte.weight"][token], WEIGHTS["wpe.weight"][position])
        for layer, rows in enumerate(earlier):
            rows.append(dense(f"h.{layer}.attn.c_attn", layer_norm(f"h.{layer}.ln_1", x)))
            x = add(x, dense(f"h.{layer}.attn.c_proj", attend(rows)))
            inner = dense(f"h.{layer}.mlp.c_fc", layer_norm(f"h.{layer}.ln_2", x))
            gelu = [v / 2 * (1 + math.tanh((2 / math.pi) ** 0.5 * (v + 0.044715 * v**3))) for v in inner]
            x = add(x, dense(f"h.{layer}.mlp.c_proj", gelu))
        x = layer_norm("ln_f", x)
        logits.append([dot(x, row) for row in WEIGHTS["wte.weight"]])
    return logits


def ids(*spellings):
    return [VOCABULARY.index(spelling) for spelling in spellings]


class ExampleTest(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)
        self.write("config.json", json.dumps(CONFIG | {"eos_token_id": len(VOCABULARY) - 1}))
        self.write("vocab.json", json.dumps({spelling: i for i, spelling in enumerate(VOCABULARY)}))
        self.write("merges.txt", "\n".join(["#version: 0.2", *MERGES, ""]))
        self.write("model.safetensors", safetensors(WEIGHTS))

    def write(self, name, content):
        (self.folder / name).write_bytes(content.encode() if isinstance(content, str) else content)

    def run_example(self, action, *options, folder=".", code=0):
        done = subprocess.run([PROGRAM, action, folder, *options], cwd=self.folder, capture_output=True)
        self.assertEqual(done.returncode, code, done.stderr)
        return done.stderr.decode() if code else done.stdout

    def tokenize(self, *options):
        return [int(line) for line in self.run_example("tokenize", *options).split()]

    def test_merges_go_by_rank_within_words(self):
        cases = {
            "": [],
            "the the": ids("t", "he", "Ġthe"),
            "he's aaa": ids("he", "'s", "Ġ", "aa", "a"),
            "e1   t  ": ids("e", "1", "ĠĠ", "Ġt", "ĠĠ"),
            "é€\n": ids("Ã©") + [0xE2, 0x82, 0xAC, 10],
            "a<|endoftext|>a": ids("a", "<|endoftext|>", "a"),
        }
        for text, expected in cases.items():
            self.assertEqual(self.tokenize("--prompt", text), expected, text)

    def test_byte_order_marks_and_crlf_change_nothing(self):
        self.write("text", "the the\nhe")
        for name in ("config.json", "vocab.json", "merges.txt", "text"):
            self.write(name, b"\xef\xbb\xbf" + (self.folder / name).read_bytes().replace(b"\n", b"\r\n"))
        self.assertEqual(self.tokenize("--text", "text"), ids("t", "he", "Ġthe", "Ċ", "he"))

    def test_generates_the_networks_logits_until_the_context_is_full(self):
        tokens = ids("he", "'s", "Ġthe")
        added = CONTEXT - len(tokens)
        while len(tokens) < CONTEXT:
            logits = expected_logits(tokens)
            tokens.append(logits[-1].index(max(logits[-1])))
        text = bytes(LETTERS.index(letter) for token in tokens for letter in VOCABULARY[token])
        expected = [x for row in logits[-added:] for x in row]
        for prefix, code in [("", "f"), ("transformer.", "e")]:
            self.write("model.safetensors", safetensors(WEIGHTS, prefix, code))
            self.assertEqual(self.run_example("generate", "--prompt", "he's the", "--logits", "l.npy"), text + b"\n")
            found = read_floats(self.folder / "l.npy", len(expected))
            self.assertLess(max(abs(a - b) for a, b in zip(found, expected, strict=True)), 1e-4)

    def test_sampling_follows_the_seed(self):
        def sample(*options):
            return self.run_example("generate", "--temperature", "1", *options)

        self.assertEqual(sample("--seed", "1"), sample("--seed", "1"))
        self.assertNotEqual(sample("--seed", "1"), sample("--seed", "2"))
        self.assertEqual(sample("--top-k", "1"), self.run_example("generate"))

    def test_tuning_learns_a_text_and_where_it_ends(self):
        self.write("text", "mortisé<|endoftext|>")
        tokens = ids(*"mortis", "Ã©", "<|endoftext|>")
        pairs = zip(expected_logits(tokens[:-1]), tokens[1:], strict=True)
        losses = [math.log(sum(map(math.exp, logits))) - logits[token] for logits, token in pairs]
        report = self.run_example("tune", "--text", "text", "--output", "tuned", "--rate", "0.03")
        self.assertAlmostEqual(float(re.search(rb"loss (\S+)", report)[1]), sum(losses) / len(losses), delta=1e-4)
        self.assertEqual(self.run_example("generate", "--prompt", "m", folder="tuned").decode(), "mortisé\n")
        self.run_example("tune", "--text", "text", "--output", "tuned", "--rate", "0.03", folder="tuned")
        self.assertEqual(self.run_example("generate", "--prompt", "m", folder="tuned").decode(), "mortisé\n")

    def test_missing_and_damaged_files_are_named(self):
        def config(**changes):
            return json.dumps(CONFIG | changes)

        cases = [
            ("config.json", "{", "line 1: damaged JSON"),
            ("config.json", "[]", "expected a JSON object"),
            ("config.json", config(n_layer=0), '"n_layer" must be'),
            ("config.json", config(n_head=5), "must divide"),
            ("config.json", config(model_type="llama"), '"model_type" is not as in GPT-2'),
            ("config.json", config(n_positions=30), r"wpe.weight is .*21, 12.* calls for .*30, 12"),
            ("vocab.json", json.dumps({"a": len(VOCABULARY)}), "vocab_size"),
            ("vocab.json", '{"a": 0}', "no token for the byte 0"),
            ("merges.txt", "h e\nq z\n", "line 2"),
            ("merges.txt", "h e\nt\n", "line 2"),
            ("merges.txt", "", "no merges"),
            ("merges.txt", "h\0e", "not a text file"),
            ("model.safetensors", safetensors(WEIGHTS)[:-1], ""),
            ("model.safetensors", safetensors({k: v for k, v in WEIGHTS.items() if k != "ln_f.bias"}), "ln_f.bias"),
        ]
        for name, content, words in cases:
            whole = (self.folder / name).read_bytes()
            self.write(name, content)
            message = self.run_example("generate", code=1)
            self.assertIn(name, message)
            self.assertRegex(message, words or name)
            (self.folder / name).unlink()
            self.assertIn(name, self.run_example("generate", code=1))
            self.write(name, whole)

    def test_bad_requests_are_refused(self):
        for code, words, *command in [
            (1, "UTF-8", "tokenize", "--prompt", b"ab\xff"),
            (1, "the prompt has 21 tokens", "generate", "--prompt", "x" * CONTEXT),
            (1, "two tokens or more", "tune", "--prompt", "he", "--output", "out"),
            (1, "cannot write into merges.txt", "tune", "--prompt", "xy", "--output", "merges.txt"),
            (2, "needs --output", "tune"),
            (2, "positive whole number", "generate", "--tokens", "0"),
            (2, "expected a number", "generate", "--temperature", "nan"),
            (2, "no command", "chat"),
        ]:
            self.assertIn(words, self.run_example(*command, code=code))


unittest.main()
