"""A loopback stand-in for the Hugging Face Hub, which the real client reaches through HF_ENDPOINT.

    python tests/hub_stand_in.py FOLDER [--port N]

FOLDER holds `cnndm/` and `tldr/`, each with train, validation and test files. They are served with the
file names and columns of abisee/cnn_dailymail and trl-lib/tldr. Models are served from the local
Hugging Face cache. The first line printed is the endpoint.
"""

import argparse
import hashlib
import io
import json
import re
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Self
from urllib.parse import unquote, urlsplit

import pyarrow
import pyarrow.parquet
from huggingface_hub import try_to_load_from_cache

from dasbench.data.corpus import open_corpus
from dasbench.records import Example

Files = dict[str, bytes]
Examples = Mapping[str, Sequence[Example]]


def parquet(rows: list[dict[str, str]]) -> bytes:
    content = io.BytesIO()
    pyarrow.parquet.write_table(pyarrow.Table.from_pylist(rows), content)
    return content.getvalue()


def cnndm_files(splits: Examples) -> Files:
    files = {}
    for split, examples in splits.items():
        rows = [{"article": one.source, "highlights": one.references[0], "id": one.id} for one in examples]
        shards = 3 if split == "train" else 1
        for shard in range(shards):
            files[f"3.0.0/{split}-{shard:05}-of-{shards:05}.parquet"] = parquet(rows[shard::shards])
        files[f"1.0.0/{split}-00000-of-00001.parquet"] = b"another version"
    return files


def tldr_files(splits: Examples) -> Files:
    def row(example: Example) -> dict[str, str]:
        title, _, post = example.source.partition("\n")
        prompt = f"SUBREDDIT: r/test\n\nTITLE: {title}\n\nPOST: {post}\n\nTL;DR:"
        return {"prompt": prompt, "completion": f" {example.references[0]}"}

    return {f"data/{split}-00000-of-00001.parquet": parquet([*map(row, splits[split])]) for split in splits}


class Hub(ThreadingHTTPServer):
    """Serves `repos` while it is open as a context manager."""

    def __init__(self, repos: dict[str, Files], port: int = 0) -> None:
        super().__init__(("127.0.0.1", port), _Handler)
        self.repos = repos
        self.endpoint = f"http://127.0.0.1:{self.server_port}"
        self.downloads: list[str] = []
        self.swapped: Files = {}
        """What is sent in place of a file, while the listing still describes the true one."""
        self.cut: set[str] = set()
        """Files whose connection closes halfway."""

    def commit(self, repo: str) -> str:
        return hashlib.sha1(b"".join(self.repos[repo].values())).hexdigest()

    def __enter__(self) -> Self:
        threading.Thread(target=self.serve_forever, args=(0.01,), daemon=True).start()
        return self

    def __exit__(self, *details: object) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: Hub

    def do_GET(self) -> None:
        path = unquote(urlsplit(self.path).path)
        if asked := re.fullmatch(r"/api/datasets/([^/]+/[^/]+)(?:/revision/(.+))?", path):
            if self._exists(asked[1], asked[2] or "main"):
                self._list(asked[1])
        elif asked := re.fullmatch(r"/datasets/([^/]+/[^/]+)/resolve/([^/]+)/(.+)", path):
            if self._exists(asked[1], asked[2]):
                self._data_file(asked[1], asked[3])
        elif asked := re.fullmatch(r"/(.+)/resolve/([^/]+)/(.+)", path):
            self._model_file(*asked.groups())
        else:
            self._refuse("EntryNotFound")

    do_HEAD = do_GET

    def log_message(self, format: str, *args: object) -> None:
        """Keep requests out of the output."""

    def _exists(self, repo: str, revision: str) -> bool:
        if repo not in self.server.repos:
            self._refuse("RepoNotFound")
        elif revision not in ("main", self.server.commit(repo)):
            self._refuse("RevisionNotFound")
        else:
            return True
        return False

    def _list(self, repo: str) -> None:
        siblings = [
            {
                "rfilename": name,
                "lfs": {"size": len(body), "sha256": hashlib.sha256(body).hexdigest(), "pointerSize": 130},
            }
            for name, body in self.server.repos[repo].items()
        ]
        body = json.dumps({"id": repo, "sha": self.server.commit(repo), "siblings": siblings}).encode()
        self._send(200, {"Content-Type": "application/json", "Content-Length": len(body)}, body)

    def _data_file(self, repo: str, name: str) -> None:
        body = self.server.swapped.get(name, self.server.repos[repo][name])
        if self.command == "GET":
            self.server.downloads.append(name)
        headers = {
            "X-Repo-Commit": self.server.commit(repo),
            "ETag": hashlib.sha256(body).hexdigest(),
            "Content-Length": len(body),
        }
        self._send(200, headers, body[: len(body) // 2] if name in self.server.cut else body)

    def _model_file(self, repo: str, revision: str, name: str) -> None:
        """Describe a cached file, so that the client finds it in the same cache and downloads nothing."""
        cached = try_to_load_from_cache(repo, name, revision=revision)
        if not isinstance(cached, str) or self.command != "HEAD":
            self._refuse("EntryNotFound")
            return
        file = Path(cached)
        commit = file.parents[name.count("/")].name
        self._send(200, {"X-Repo-Commit": commit, "ETag": file.resolve().name, "Content-Length": file.stat().st_size})

    def _refuse(self, code: str) -> None:
        self._send(404, {"X-Error-Code": code, "Content-Length": 0})

    def _send(self, status: int, headers: Mapping[str, object], body: bytes = b"") -> None:
        self.send_response(status)
        for name, value in headers.items():
            self.send_header(name, str(value))
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)


def _examples(folder: Path) -> Examples:
    corpus = open_corpus(folder)
    return {split: corpus.evaluation(split).examples for split in corpus.splits.names}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--port", type=int, default=0)
    options = parser.parse_args()
    layouts = [("cnndm", "abisee/cnn_dailymail", cnndm_files), ("tldr", "trl-lib/tldr", tldr_files)]
    served = {
        repo: files(_examples(options.folder / task))
        for task, repo, files in layouts
        if (options.folder / task).is_dir()
    }
    with Hub(served, options.port) as hub, suppress(KeyboardInterrupt):
        print(hub.endpoint, flush=True)
        threading.Event().wait()
