"""Writes a folder like those of a decoder that PyTorch exports, with a tokenizer of a few words."""

import json

import numpy as np
import onnx
import onnx.parser
import tokenizers

WORDS = ["<end>", "<unknown>", "user", "assistant", "hello", "world", "\x1b[2J", "é"]
WORDS += [f"word{number}" for number in range(24)]
TEMPLATE = "{% for m in messages %}{{ m.role }} {{ m.content }} {% endfor %}assistant"

GRAPH = """<ir_version: 10, opset_import: ["": 21]>
g (int64[batch, n] input_ids, int64[batch, total] attention_mask, int64[batch, n] position_ids,
   float[batch, 1, past, 8] past_key_values0)
=> (float[batch, n, 32] logits, float[batch, 1, total, 8] present0)
<int64[1] one = {1}, int64[2] sides = {1, 3}, int64 first = {0}, int64 step = {1},
 float lowest = {-1e30}> {
    words = Gather(table, input_ids)
    places = Gather(positions, position_ids)
    x = Add(words, places)
    heads = Unsqueeze(x, one)
    present0 = Concat<axis = 2>(past_key_values0, heads)
    keys = Transpose<perm = [0, 1, 3, 2]>(present0)
    scores = MatMul(heads, keys)
    sizes = Shape(attention_mask)
    total = Gather(sizes, step)
    columns = Range(first, total, step)
    rows = Unsqueeze(position_ids, sides)
    is_seen = LessOrEqual(columns, rows)
    masked = Where(is_seen, scores, lowest)
    weights = Softmax(masked)
    mixed = MatMul(weights, present0)
    y = Squeeze(mixed, one)
    logits = MatMul(y, head)
}"""


def write_language_model(folder):
    folder.mkdir()
    model = onnx.parser.parse_model(GRAPH)
    draws = np.random.default_rng(0)
    for name, shape in {"table": (32, 8), "positions": (400, 8), "head": (8, 32)}.items():
        values = draws.standard_normal(shape, np.float32) / 2
        model.graph.initializer.append(onnx.numpy_helper.from_array(values, name))
    onnx.save(model, folder / "model.onnx")
    vocabulary = {word: number for number, word in enumerate(WORDS)}
    tokenizer = tokenizers.Tokenizer(tokenizers.models.WordLevel(vocabulary, "<unknown>"))
    tokenizer.pre_tokenizer = tokenizers.pre_tokenizers.WhitespaceSplit()
    tokenizer.save(str(folder / "tokenizer.json"))
    (folder / "config.json").write_text(json.dumps({"n_positions": 400, "eos_token_id": 0}))
    (folder / "tokenizer_config.json").write_text(json.dumps({"chat_template": TEMPLATE}))
    return folder
