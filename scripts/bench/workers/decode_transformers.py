"""Transformers' `generate`. Marian cannot hold nmt's weights, so it gets random ones and nmt's output lengths."""

from typing import Any

from jobs import Job, serve, time_translation
from marian import DTYPES, EOS, PAD, marian, padded
from sentencepiece import SentencePieceProcessor


def decode(job: Job) -> dict[str, Any]:
    model = marian(job["architecture"]).to(job["device"], DTYPES[job["precision"]]).eval()
    tokenizer = SentencePieceProcessor(model_file=f"{job['model']}/tokenizer.model")
    lengths = {
        line: (len(tokenizer.encode(line)), len(tokenizer.encode(ours))) for line, ours in job["translations"].items()
    }

    def translate(lines: list[str], batch_size: int) -> list[str]:
        """A sample of the batches, from short to long. Batching a sample of the lines would add padding."""
        lines = sorted(lines, key=lambda line: lengths[line][0])
        batch_size = min(batch_size, len(lines))
        count = min(max(2, job["sample"] // batch_size), len(lines) // batch_size)
        output = []
        for part in range(count):
            start = int((part + 0.5) * len(lines) / count - batch_size / 2)
            batch = lines[start : start + batch_size]
            source = padded([[*tokenizer.encode(line), EOS] for line in batch], job["device"])
            steps = max(lengths[line][1] for line in batch) + 1
            ids = model.generate(
                source, attention_mask=source != PAD, num_beams=job["beam"], min_new_tokens=steps, max_new_tokens=steps
            )
            output += map(tokenizer.decode, ids.tolist())
        return output

    return time_translation(job, translate)


if __name__ == "__main__":
    serve(decode)
