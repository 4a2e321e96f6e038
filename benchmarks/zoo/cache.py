"""Fills .cache/models/NAME/ with model.onnx and test_data_set_0/."""

import logging
import shutil
import subprocess
import sys

from zoo import reference, tensors
from zoo.catalog import Model


class FetchError(Exception):
    pass


def fetch(model: Model, force: bool = False) -> None:
    """Makes the model's folder, whole or not at all, unless it is there already."""
    if model.folder.exists() and not force:
        return
    if model.base:
        fetch(model.base)
    print(f"fetching {model.name}", file=sys.stderr, flush=True)
    logging.getLogger().setLevel(logging.ERROR)  # ONNX Runtime's tools advise at length
    draft = model.folder.with_name(f".{model.name}.partial")
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    file, data = draft / model.file.name, draft / model.data.name
    try:
        model.make(*([model.base.file] if model.base else []), file)
    except subprocess.CalledProcessError as error:
        raise FetchError(f"{model.name}: {error}\n{(error.stderr or '')[-3000:]}") from error
    except OSError as error:
        raise FetchError(f"{model.name}: {error}") from error
    inputs = model.sample(file, 0)
    tensors.write(data, "input", inputs)
    tensors.write(data, "output", reference.open_model(file)(inputs))
    shutil.rmtree(model.folder, ignore_errors=True)
    draft.rename(model.folder)


def fetched(models: list[Model]) -> list[Model]:
    """The same models, now all in the cache. Ends the program if one cannot be had."""
    try:
        for model in models:
            fetch(model)
    except FetchError as error:
        sys.exit(str(error))
    return models
