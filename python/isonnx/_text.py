"""From text to tokens and back, by a model folder's own tokenizer and chat template."""

import json
from collections.abc import Iterable, Iterator
from datetime import datetime
from pathlib import Path
from typing import Any, NoReturn

from isonnx._errors import Error, InvalidArgument

try:
    import jinja2.ext
    import jinja2.sandbox
    import tokenizers
except ImportError as error:
    raise Error(f"{error}; run \"pip install 'isonnx[text]'\"", "unsupported") from None


class Text:
    def __init__(self, folder: Path) -> None:
        file = folder / "tokenizer.json"
        if not file.is_file():
            raise InvalidArgument(f"{file} is missing; --tokenizer names another folder")
        try:
            self._tokenizer = tokenizers.Tokenizer.from_str(file.read_text("utf-8-sig")).compile()
        except Exception as error:  # the package raises nothing narrower
            raise InvalidArgument(f"{file}: {error}") from None
        self._config = _read_config(folder / "tokenizer_config.json")
        self._template = _read_template(folder, self._config)

    @property
    def has_template(self) -> bool:
        return self._template is not None

    def end_tokens(self) -> list[int]:
        token = self._tokenizer.token_to_id(self._special_tokens().get("eos_token", ""))
        return [] if token is None else [token]

    def encode(self, text: str, adds_special_tokens: bool = True) -> list[int]:
        encoding = self._tokenizer.encode(
            text, add_special_tokens=adds_special_tokens, padding=None, truncation=None
        )
        return list(encoding.ids)

    def encode_chat(self, messages: list[dict[str, str]]) -> list[int]:
        """A template comes with the model, and so runs in Jinja's sandbox."""
        environment = jinja2.sandbox.ImmutableSandboxedEnvironment(
            trim_blocks=True, lstrip_blocks=True, extensions=[jinja2.ext.loopcontrols]
        )
        try:
            text = environment.from_string(self._template or "").render(
                messages=messages,
                add_generation_prompt=True,
                raise_exception=_refuse,
                strftime_now=lambda pattern: datetime.now().astimezone().strftime(pattern),
                **self._special_tokens(),
            )
        except (jinja2.TemplateError, TypeError) as error:
            raise InvalidArgument(f"the chat template: {error}") from None
        return self.encode(text, adds_special_tokens=False)

    def stream(self, tokens: Iterable[int]) -> Iterator[str]:
        """A character may span tokens, so a piece comes only once it is whole."""
        decoder = self._tokenizer.decode_stream(skip_special_tokens=True)
        for token in tokens:
            if piece := decoder.step(token):
                yield piece

    def _special_tokens(self) -> dict[str, str]:
        named = {key: value for key, value in self._config.items() if key.endswith("_token")}
        texts = {k: v.get("content") if isinstance(v, dict) else v for k, v in named.items()}
        return {key: text for key, text in texts.items() if isinstance(text, str)}


def _refuse(message: str) -> NoReturn:
    raise jinja2.TemplateError(message)


def _read_config(file: Path) -> dict[str, Any]:
    try:
        return dict(json.loads(file.read_bytes())) if file.is_file() else {}
    except (ValueError, TypeError) as error:
        raise InvalidArgument(f"{file}: {error}") from None


def _read_template(folder: Path, config: dict[str, Any]) -> str | None:
    file = folder / "chat_template.jinja"
    template = file.read_text("utf-8-sig") if file.is_file() else config.get("chat_template")
    if isinstance(template, list):
        template = {each["name"]: each["template"] for each in template}.get("default")
    return None if template is None else str(template)
