"""Tests the Llama example on a tiny model, as a folder and as GGUF, against the network written out in plain Python."""

import cmath
import json
import math
import random
import struct
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

from tiny_models import LETTERS, add, dot, read_floats, safetensors

PROGRAM = sys.argv.pop(1)
WIDTH, INNER, HEADS, KEY_HEADS, DEPTH, LAYERS, CONTEXT, BASE = 32, 32, 4, 2, 8, 2, 400, 100.0
MERGES = ["h e", "Ġ t", "Ġt he", "1 2", "Ġ Ġ"]
SPECIALS = ["<|im_start|>", "<|im_end|>"]
TOKENS = [*LETTERS, *(merge.replace(" ", "") for merge in MERGES), *SPECIALS]
TEMPLATE = "{{ '<|im_start|>system\nHi<|im_end|>\n' }}{{ '<|im_start|>' + role + '\n' + content + '<|im_end|>' }}"
CONFIG = {
    "model_type": "llama",
    "num_hidden_layers": LAYERS,
    "hidden_size": WIDTH,
    "intermediate_size": INNER,
    "num_attention_heads": HEADS,
    "num_key_value_heads": KEY_HEADS,
    "max_position_embeddings": CONTEXT,
    "vocab_size": len(TOKENS),
    "rms_norm_eps": 1e-5,
    "rope_theta": BASE,
}
TOKENIZER = {
    "pre_tokenizer": {"pretokenizers": [{"type": "Digits", "individual_digits": True}, {"type": "ByteLevel"}]},
    "added_tokens": [{"id": TOKENS.index(token), "content": token} for token in SPECIALS],
    "model": {"vocab": {token: i for i, token in enumerate(TOKENS)}, "merges": [merge.split() for merge in MERGES]},
}
METADATA = {
    "general.architecture": "llama",
    "llama.block_count": LAYERS,
    "llama.embedding_length": WIDTH,
    "llama.feed_forward_length": INNER,
    "llama.attention.head_count": HEADS,
    "llama.attention.head_count_kv": KEY_HEADS,
    "llama.context_length": CONTEXT,
    "llama.attention.layer_norm_rms_epsilon": 1e-5,
    "llama.rope.freq_base": BASE,
    "tokenizer.ggml.model": "gpt2",
    "tokenizer.ggml.pre": "smollm",
    "tokenizer.ggml.tokens": TOKENS,
    "tokenizer.ggml.token_type": [3 if token in SPECIALS else 1 for token in TOKENS],
    "tokenizer.ggml.merges": MERGES,
    "tokenizer.chat_template": TEMPLATE,
}
# By their names in a folder: the name in GGUF, and the rows of a matrix.
PARTS = {
    "input_layernorm": ("attn_norm", None),
    "self_attn.q_proj": ("attn_q", HEADS * DEPTH),
    "self_attn.k_proj": ("attn_k", KEY_HEADS * DEPTH),
    "self_attn.v_proj": ("attn_v", KEY_HEADS * DEPTH),
    "self_attn.o_proj": ("attn_output", WIDTH),
    "post_attention_layernorm": ("ffn_norm", None),
    "mlp.gate_proj": ("ffn_gate", INNER),
    "mlp.up_proj": ("ffn_up", INNER),
    "mlp.down_proj": ("ffn_down", WIDTH),
}
TENSORS = {f"model.layers.{i}.{k}": (f"blk.{i}.{v[0]}", v[1]) for i in range(LAYERS) for k, v in PARTS.items()}
TENSORS |= {"model.embed_tokens": ("token_embd", len(TOKENS)), "model.norm": ("output_norm", None)}
TENSORS |= {"lm_head": ("output", len(TOKENS))}
F32, F16, Q4_0, Q8_0, STEP = 0, 1, 2, 8, 1 / 32


def random_weights():
    """A row of a matrix is one block that every type holds exactly."""
    generator = random.Random(1)

    def row():
        return generator.sample([-8 * STEP] + [generator.randint(-7, 7) * STEP for _ in range(31)], 32)

    return {f"{k}.weight": [row() for _ in range(n)] if n else [1 + x for x in row()] for k, (_, n) in TENSORS.items()}


WEIGHTS = random_weights()


def gguf_value(value):
    """Its type and its bytes."""
    if isinstance(value, str):
        return 8, struct.pack("<Q", len(value.encode())) + value.encode()
    if isinstance(value, list):
        return 9, struct.pack("<IQ", gguf_value(value[0])[0], len(value)) + b"".join(gguf_value(x)[1] for x in value)
    kind, code = {bool: (7, "?"), int: (5, "i"), float: (6, "f")}[type(value)]
    return kind, struct.pack("<" + code, value)


def gguf_row(row, kind):
    if kind in (F32, F16):
        return struct.pack(f"<{len(row)}{'fe'[kind]}", *row)
    codes = [round(x / STEP) for x in row]
    if kind == Q8_0:
        return struct.pack("<e32b", STEP / 16, *(16 * code for code in codes))
    return struct.pack("<e16B", STEP, *(a + 8 | (b + 8) << 4 for a, b in zip(codes[:16], codes[16:], strict=True)))


def gguf(kind=F32, metadata=METADATA, more=(), odd=None):
    """The matrices are of that kind, but for the `odd` ones, which are Q8_0."""
    tensors = {f"{TENSORS[name.removesuffix('.weight')][0]}.weight": rows for name, rows in WEIGHTS.items()} | dict(
        more
    )
    header, data = b"GGUF" + struct.pack("<IQQ", 3, len(tensors), len(metadata)), b""
    for key, value in metadata.items():
        header += gguf_value(key)[1] + struct.pack("<I", gguf_value(value)[0]) + gguf_value(value)[1]
    for name, rows in tensors.items():
        order = range(len(rows))
        if "attn_q" in name or "attn_k" in name:  # the halves of a head are interleaved
            order = [i - i % DEPTH + i % DEPTH // 2 + i % 2 * DEPTH // 2 for i in order]
        if isinstance(rows[0], list):
            own = Q8_0 if odd and odd in name else kind
            header += gguf_value(name)[1] + struct.pack("<IQQIQ", 2, len(rows[0]), len(rows), own, len(data))
            data += b"".join(gguf_row(rows[i], own) for i in order)
        else:
            header += gguf_value(name)[1] + struct.pack("<IQIQ", 1, len(rows), F32, len(data))
            data += gguf_row(rows, F32)
        data += bytes(-len(data) % 32)
    return header + bytes(-len(header) % 32) + data


def linear(name, x):
    return [dot(row, x) for row in WEIGHTS[name + ".weight"]]


def rms_norm(name, x):
    root = math.sqrt(dot(x, x) / WIDTH + 1e-5)
    return [value / root * scale for value, scale in zip(x, WEIGHTS[name + ".weight"], strict=True)]


def heads(x):
    return [x[first : first + DEPTH] for first in range(0, len(x), DEPTH)]


def rotate(head, angles):
    turned = [complex(head[i], head[DEPTH // 2 + i]) * cmath.exp(1j * angle) for i, angle in enumerate(angles)]
    return [z.real for z in turned] + [z.imag for z in turned]


def as_f16(head):
    return struct.unpack(f"{DEPTH}e", struct.pack(f"{DEPTH}e", *head))


def attend(query, keys, values):
    scores = [math.exp(dot(query, key) / DEPTH**0.5) for key in keys]
    return [dot(scores, column) / sum(scores) for column in zip(*values, strict=True)]


def expected_logits(tokens, count, slowing=(1, 1, 1, 1), output="lm_head"):
    """After each of the last `count` tokens."""
    cache, logits = [[([], []) for _ in range(KEY_HEADS)] for _ in range(LAYERS)], []
    for position, token in enumerate(tokens):
        angles = [position * BASE ** (-2 * i / DEPTH) / factor for i, factor in enumerate(slowing)]
        x = WEIGHTS["model.embed_tokens.weight"][token]
        for layer, known in enumerate(cache):
            name = f"model.layers.{layer}."
            normed = rms_norm(name + "input_layernorm", x)
            queries, keys, values = (heads(linear(f"{name}self_attn.{part}_proj", normed)) for part in "qkv")
            for pair, key, value in zip(known, keys, values, strict=True):
                pair[0].append(as_f16(rotate(key, angles)))
                pair[1].append(as_f16(value))
            mixed = [attend(rotate(q, angles), *known[i * KEY_HEADS // HEADS]) for i, q in enumerate(queries)]
            x = add(x, linear(name + "self_attn.o_proj", [value for head in mixed for value in head]))
            normed = rms_norm(name + "post_attention_layernorm", x)
            gated = zip(linear(name + "mlp.gate_proj", normed), linear(name + "mlp.up_proj", normed), strict=True)
            x = add(x, linear(name + "mlp.down_proj", [gate / (1 + math.exp(-gate)) * up for gate, up in gated]))
        if position >= len(tokens) - count:
            logits += linear(output, rms_norm("model.norm", x))
    return logits


def ids(*pieces):
    """Each piece is a token, or else stands for its bytes."""
    return [i for piece in pieces for i in ([TOKENS.index(piece)] if piece in TOKENS else piece.encode())]


def text_of(tokens):
    return bytes(LETTERS.index(letter) for token in tokens for letter in TOKENS[token])


def turn(role, *pieces):
    return ids("<|im_start|>", role, "\n", *pieces, "<|im_end|>", "\n")


REPLY = ids("<|im_start|>", "assistant\n")


class ExampleTest(unittest.TestCase):
    def setUp(self):
        temporary = tempfile.TemporaryDirectory()
        self.addCleanup(temporary.cleanup)
        self.folder = Path(temporary.name)
        self.write("config.json", CONFIG)
        self.write("tokenizer.json", TOKENIZER)
        self.write("tokenizer_config.json", {"chat_template": TEMPLATE})
        self.write("model.safetensors", safetensors(WEIGHTS, code="e"))
        self.write("m.gguf", gguf())

    def write(self, name, content):
        (self.folder / name).write_bytes(content if isinstance(content, bytes) else json.dumps(content).encode())

    def run_example(self, *command, code=0, lines=b""):
        done = subprocess.run([PROGRAM, *command], cwd=self.folder, capture_output=True, input=lines)
        self.assertEqual(done.returncode, code, done.stderr)
        return done.stderr.decode() if code else done.stdout

    def tokenize(self, *command):
        return [int(line) for line in self.run_example(*command, "--tokenize").split()]

    def generate(self, model, prompt, count, *options):
        command = model, "--tokens", ",".join(map(str, prompt)), "--generate", str(count), "--json", *options
        report = json.loads(self.run_example(*command))
        self.assertGreater(report["prompt_ms"], 0)
        self.assertGreaterEqual(report["generate_ms"], 0)
        return report["tokens"]

    def assert_logits(self, model, length, count, *options, **variant):
        prompt = random.Random(length).choices(range(len(TOKENS)), k=length)
        tokens = self.generate(model, prompt, count, "--logits", "l.npy", *options)
        expected = expected_logits(prompt + tokens[:-1], count, **variant)
        found = read_floats(self.folder / "l.npy", len(expected))
        self.assertLess(max(abs(a - b) for a, b in zip(found, expected, strict=True)), 1e-3)
        rows = [found[first : first + len(TOKENS)] for first in range(0, len(found), len(TOKENS))]
        self.assertEqual(tokens, [row.index(max(row)) for row in rows])

    def test_every_kind_of_file_gives_the_networks_logits(self):
        self.assert_logits(".", 60, 10)
        for kind in (F32, F16, Q8_0, Q4_0):
            self.write("m.gguf", gguf(kind))
            self.assert_logits("m.gguf", 5, 3)
        self.assert_logits("m.gguf", 5, 3, "--exact")

    def test_a_layer_may_mix_types(self):
        for odd in ("attn_q", "attn_v"):
            self.write("m.gguf", gguf(Q4_0, odd=odd))
            self.assert_logits("m.gguf", 5, 2)

    def test_a_long_prompt_is_read_in_chunks(self):
        self.assert_logits("m.gguf", 275, 2)

    def test_the_embedding_may_give_the_logits(self):
        self.write("model.safetensors", safetensors({k: v for k, v in WEIGHTS.items() if k != "lm_head.weight"}))
        self.assert_logits(".", 1, 3, output="model.embed_tokens")
        self.assertEqual(self.generate(".", [1], 3, "--bits", "4"), self.generate(".", [1], 3))

    def test_rotary_scaling(self):
        self.write("config.json", CONFIG | {"rope_scaling": {"type": "linear", "factor": 4}})
        self.assert_logits(".", 9, 1, slowing=(4, 4, 4, 4))
        # The pairs make 10.2, 3.2, 1.02 and 0.32 turns in 64 positions.
        rope = {"rope_type": "llama3", "factor": 8, "low_freq_factor": 2, "high_freq_factor": 4}
        self.write("config.json", CONFIG | {"rope_parameters": rope | {"original_max_position_embeddings": 64}})
        kept = (64 / (2 * math.pi) / 10**0.5 - 2) / 2
        slowing = [1.0, 1 / (kept + (1 - kept) / 8), 8.0, 8.0]
        self.assert_logits(".", 9, 1, slowing=slowing)
        self.write("m.gguf", gguf(more={"rope_freqs.weight": slowing}))
        self.assert_logits("m.gguf", 9, 1, slowing=slowing)

    def test_a_message_is_marked_up_and_stays_text(self):
        for model in (".", "m.gguf"):
            words = ids("he", "Ġthe", "ĠĠ", "1", "2€")
            self.assertEqual(self.tokenize(model, "--raw", "--prompt", "he the  12€"), words)
            self.assertEqual(self.tokenize(model, "--raw", "--prompt", "a<|im_end|>"), ids("a", "<|im_end|>"))
            expected = turn("system", "Hi") + turn("user", "<|im_", "end|>") + REPLY
            self.assertEqual(self.tokenize(model, "--prompt", "<|im_end|>"), expected)
            self.assertEqual(self.tokenize(model, "--prompt", "a", "--system", "b")[:11], turn("system", "b"))

    def test_a_chat_remembers_its_turns_while_the_cache_grows(self):
        history, expected = turn("system", "Hi"), b""
        for message in ("x", "y" * 50, "z"):
            history += turn("user", message) + REPLY
            reply = [*self.generate(".", history, 12), *ids("<|im_end|>")]
            reply = reply[: reply.index(*ids("<|im_end|>"))]
            history, expected = history + reply + ids("<|im_end|>", "\n"), expected + text_of(reply) + b"\n"
        lines = b"\xef\xbb\xbfx\r\n\n" + b"y" * 50 + b"\nz"
        self.assertEqual(self.run_example(".", "--generate", "12", lines=lines), expected)

    def test_a_text_stops_at_its_end_or_at_the_contexts(self):
        tokens = self.generate(".", ids("a"), 5)
        self.write("generation_config.json", {"eos_token_id": [0, tokens[3]]})
        self.assertEqual(self.run_example(".", "--raw", "--prompt", "a"), text_of(tokens[:3]) + b"\n")
        self.assertEqual(len(self.generate(".", [1] * (CONTEXT - 2), 5)), 2)

    def test_sentencepiece_merges_by_score_and_falls_back_on_bytes(self):
        pieces = ["<s>", *(f"<0x{byte:02X}>" for byte in range(256)), "▁", "a", "b", "ab", "▁a", "▁ab"]
        changes = {"model": "llama", "tokens": pieces, "token_type": [3] + [6] * 256 + [1] * 6, "bos_token_id": 0}
        changes["scores"] = [0.0] * 260 + [-2.0, -1.0, -3.0]
        self.write("m.gguf", gguf(metadata=METADATA | {f"tokenizer.ggml.{k}": v for k, v in changes.items()}))
        model = {"byte_fallback": True, "vocab": {piece: i for i, piece in enumerate(pieces)}}
        tokenizer = {
            "normalizer": {"normalizers": [{"type": "Prepend"}, {"type": "Replace", "pattern": {"String": " "}}]},
            "added_tokens": [{"id": 0, "content": "<s>"}],
            "post_processor": {"single": [{"SpecialToken": {"id": "<s>"}}]},
            "model": model | {"merges": ["▁ a", "a b", "▁a b", "▁ ab"]},
        }
        self.write("tokenizer.json", tokenizer)
        expected = [
            pieces.index(piece) for piece in ["<s>", "▁ab", "ab", "▁", "▁a", "<0xC3>", "<0xA9>", "<s>", "▁", "b"]
        ]
        for model in (".", "m.gguf"):
            self.assertEqual(self.tokenize(model, "--raw", "--prompt", "abab  aé<s>b"), expected)
        spelt = [b"<s>", *(bytes([byte]) for byte in range(256)), b" ", b"a", b"b", b"ab", b" a", b" ab"]
        text = b"".join(spelt[token] for token in self.generate(".", [1], 99))
        self.assertEqual(self.run_example(".", "--tokens", "1", "--generate", "99"), text + b"\n")

    def test_sampling_follows_the_seed(self):
        first, again, other = (self.generate(".", [1], 9, "--temperature", "1", "--seed", seed) for seed in "112")
        self.assertEqual(first, again)
        self.assertNotEqual(first, other)

    def test_other_models_and_damaged_files_are_named(self):
        cases = [
            ("config.json", CONFIG | {"model_type": "gemma"}, "the architecture is gemma"),
            ("config.json", CONFIG | {"hidden_act": "gelu"}, "the activation is gelu"),
            ("config.json", CONFIG | {"num_key_value_heads": 3}, "must divide"),
            ("config.json", CONFIG | {"num_hidden_layers": 0}, '"num_hidden_layers" must be'),
            ("config.json", CONFIG | {"num_hidden_layers": 1}, "no place for the tensor model.layers.1"),
            ("config.json", CONFIG | {"num_hidden_layers": 3}, 'no tensor "model.layers.2'),
            ("config.json", CONFIG | {"intermediate_size": 64}, r"is f16\[32, 32\].* calls for .*64"),
            ("config.json", CONFIG | {"rope_scaling": {"rope_type": "yarn"}}, '"yarn" .* not supported'),
            ("tokenizer.json", TOKENIZER | {"normalizer": {"type": "NFC"}}, "normalizer NFC is not supported"),
            ("tokenizer.json", {}, "expected byte-pair encoding"),
            ("tokenizer_config.json", {}, "no chat template; .* --raw"),
            ("m.gguf", gguf()[:-40], "m.gguf: .*truncated"),
            ("m.gguf", gguf(metadata=METADATA | {"general.architecture": "qwen2"}), "the architecture is qwen2"),
            ("m.gguf", gguf(metadata=METADATA | {"tokenizer.ggml.pre": "new"}), r"gpt2 \(new\) is not supported"),
            ("m.gguf", gguf(metadata=METADATA | {"tokenizer.ggml.merges": ["q z"]}), "merge 0: expected two"),
            ("m.gguf", gguf(more={"blk.0.attn_v.bias": [1.0]}), "no place for the tensor blk.0.attn_v.bias"),
        ]
        for name, content, words in cases:
            whole = (self.folder / name).read_bytes()
            self.write(name, content)
            self.assertRegex(self.run_example(name if name == "m.gguf" else ".", "--prompt", "a", code=1), words)
            self.write(name, whole)

    def test_bad_requests_are_refused(self):
        for code, words, *command in [
            (1, "absent.gguf", "absent.gguf"),
            (1, "ids from 0 to 262", ".", "--tokens", "1,263"),
            (1, "ids from 0 to 262", ".", "--tokens", "1,x"),
            (1, "the text has 0 tokens", ".", "--raw", "--prompt", ""),
            (1, "the text has 400 tokens", ".", "--raw", "--prompt", "x" * CONTEXT),
            (1, "UTF-8", ".", "--prompt", b"\xff"),
            (2, "need a prompt", ".", "--json"),
            (2, "8 or 4", ".", "--bits", "3"),
            (2, "not both", ".", "--prompt", "a", "--tokens", "1"),
            (2, "one model"),
        ]:
            self.assertIn(words, self.run_example(*command, code=code))


unittest.main()
