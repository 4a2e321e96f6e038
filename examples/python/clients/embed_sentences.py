"""embed_sentences.py THREADS BATCH: fastembed on 64 sentences. It downloads MiniLM, 90 MB."""

import hashlib
import sys
from pathlib import Path

from fastembed import TextEmbedding
from fastembed.common.model_description import ModelSource, PoolingType
from huggingface_hub import hf_hub_download

SOURCE = "Xenova/all-MiniLM-L6-v2"
FILES = ["onnx/model.onnx", "tokenizer.json", "tokenizer_config.json", "special_tokens_map.json"]

threads, batch = map(int, sys.argv[1:])
folder = [Path(hf_hub_download(SOURCE, name)).parent for name in [*FILES, "config.json"]][-1]
TextEmbedding.add_custom_model(SOURCE, PoolingType.MEAN, True, ModelSource(hf=SOURCE), 384)
model = TextEmbedding(SOURCE, specific_model_path=str(folder), threads=threads)
sentences = [f"Train {n} leaves {'very ' * (n % 9)}late from platform {n % 7}." for n in range(64)]
vectors = model.embed(sentences, batch_size=batch)
print(hashlib.sha256(b"".join(vector.tobytes() for vector in vectors)).hexdigest()[:12])
