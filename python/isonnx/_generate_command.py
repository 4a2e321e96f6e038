"""python -m isonnx generate: streams a language model's answer."""

import argparse
import re
import sys
import time
from itertools import takewhile
from pathlib import Path

from isonnx._generator import Generator, Sampling

# What could drive a terminal. Tabs and line ends stay.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROLS.sub(lambda match: match[0].encode("unicode_escape").decode(), text)


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("model", type=Path, metavar="FOLDER", help="a model's folder, or a decoder's file")
    add("prompt", help="the user's message; - reads it from standard input")
    add("--system", metavar="TEXT", help="a system message")
    add("--raw", action="store_true", help="continue the prompt, without the chat template")
    add("--tokenizer", type=Path, metavar="FOLDER", help="where tokenizer.json is, if elsewhere")
    add("--max-tokens", type=int, default=256, metavar="N", help="default: 256")
    add("--temperature", type=float, default=0, metavar="X", help="default: 0, the best token")
    add("--top-k", type=int, default=0, metavar="N")
    add("--top-p", type=float, default=1, metavar="X")
    add("--repetition-penalty", type=float, default=1, metavar="X")
    add("--seed", type=int, default=0, metavar="N")
    add("--threads", type=int, default=0, metavar="N", help="default: one for each core")


def run(arguments: argparse.Namespace) -> None:
    from isonnx._text import Text

    path = arguments.model
    generator = Generator(path, threads=arguments.threads)
    text = Text(arguments.tokenizer or (path if path.is_dir() else path.parent))
    prompt = (
        sys.stdin.buffer.read().decode("utf-8-sig") if arguments.prompt == "-" else arguments.prompt
    )
    prompt.encode()  # raises for bytes that were no text
    messages = [{"role": "system", "content": arguments.system}] if arguments.system else []
    if text.has_template and not arguments.raw:
        tokens = text.encode_chat([*messages, {"role": "user", "content": prompt}])
    else:
        tokens = text.encode("\n\n".join([*(each["content"] for each in messages), prompt]))
    sampling = Sampling(
        repetition_penalty=arguments.repetition_penalty,
        temperature=arguments.temperature,
        top_k=arguments.top_k,
        top_p=arguments.top_p,
        seed=arguments.seed,
    )
    ends = generator.end_tokens or text.end_tokens()
    start = time.perf_counter()
    generator.feed(tokens)
    middle = time.perf_counter()
    answer = takewhile(lambda t: t not in ends, generator.generate(arguments.max_tokens, sampling))
    for piece in text.stream(answer):
        print(printable(piece), end="", flush=True)
    print(flush=True)
    made, end = generator.tokens[len(tokens) :], time.perf_counter()
    cut = "" if made and made[-1] in ends else "; cut short by --max-tokens or the context"
    print(
        f"prompt: {len(tokens)} tokens, {len(tokens) / (middle - start):.0f} tokens per second; "
        f"answer: {len(made)} tokens, {len(made) / (end - middle):.0f} tokens per second{cut}",
        file=sys.stderr,
    )
