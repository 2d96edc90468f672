"""Data sets on the Hugging Face Hub: pinned to a commit, and checked before they enter the cache."""

import hashlib
import json
from contextlib import suppress
from dataclasses import asdict, dataclass
from pathlib import Path
from urllib.parse import urlsplit

from filelock import FileLock
from huggingface_hub import HfApi, constants, hf_hub_download
from huggingface_hub.errors import HfHubHTTPError, RevisionNotFoundError
from huggingface_hub.utils import httpx  # type: ignore[attr-defined]  # the client that the library uses

from dasbench.errors import DasbenchError
from dasbench.progress import log
from dasbench.storage import cache_dir, fingerprint, write_atomically

_SECONDS_TO_ANSWER = 10
_MEND = "pass --data with a local copy: its download, one file, or a folder of train, validation and test files"
_MAGIC = {".parquet": b"PAR1", ".zip": b"PK"}


@dataclass(frozen=True)
class Snapshot:
    """A repository at one commit."""

    repo: str
    commit: str
    checksums: dict[str, str | None]
    """Each file's SHA-256, where the Hub gives it."""

    @property
    def origin(self) -> str:
        host = urlsplit(constants.ENDPOINT).hostname
        return f"{self.repo}@{self.commit}" + ("" if host == "huggingface.co" else f" via {host}")

    def fetch(self, name: Path) -> Path:
        """The local copy of one file, downloaded if need be."""
        folder = _folder(self.repo) / self.commit
        target = folder / name
        if target.is_file():
            return target
        log.info(f"Downloading {name} of {self.repo}")
        try:
            target.parent.mkdir(parents=True, exist_ok=True)
            with FileLock(folder / ".lock"):
                if not target.is_file():
                    self._download(name, folder / ".partial").replace(target)
        except (OSError, httpx.HTTPError) as error:
            raise DasbenchError(
                f"The download of {name} of {self.repo} failed ({_cause(error)}). Try again, or {_MEND}."
            ) from None
        return target

    def _download(self, name: Path, staging: Path) -> Path:
        draft = Path(
            hf_hub_download(self.repo, name.as_posix(), repo_type="dataset", revision=self.commit, local_dir=staging)
        )
        with draft.open("rb") as file:
            right_kind = file.read(4).startswith(_MAGIC.get(name.suffix, b""))
            file.seek(0)
            whole = self.checksums[name.as_posix()] in (None, hashlib.file_digest(file, "sha256").hexdigest())
        if not (right_kind and whole):
            draft.unlink()
            raise OSError("it has the wrong checksum" if right_kind else f"what came is no {name.suffix} file")
        return draft


def find_snapshot(repo: str, revision: str) -> Snapshot:
    """What `revision` is now or, without a network, what it was when last asked."""
    saved = _folder(repo) / f"{fingerprint(constants.ENDPOINT, revision)}.json"
    try:
        info = HfApi().dataset_info(repo, revision=revision, files_metadata=True, timeout=_SECONDS_TO_ANSWER)
    except RevisionNotFoundError:
        raise DasbenchError(f"{repo} has no revision '{revision}'. Give a branch, tag or commit.") from None
    except (OSError, ValueError, httpx.HTTPError) as error:
        if saved.is_file():
            with suppress(ValueError, TypeError):
                return Snapshot(**json.loads(saved.read_bytes()))
        raise DasbenchError(
            f"Cannot get {repo} from the Hugging Face Hub ({_cause(error)}). Check the network, or {_MEND}."
        ) from None
    checksums = {file.rfilename: file.lfs.sha256 if file.lfs else None for file in info.siblings or ()}
    snapshot = Snapshot(repo, info.sha or revision, checksums)
    write_atomically(saved, json.dumps(asdict(snapshot)))
    return snapshot


def _folder(repo: str) -> Path:
    return cache_dir() / "datasets" / repo.replace("/", "--")


def _cause(error: Exception) -> str:
    if isinstance(error, HfHubHTTPError):
        return f"HTTP {error.response.status_code}"
    if constants.HF_HUB_OFFLINE:
        return "HF_HUB_OFFLINE is set"
    return str(error).partition("\n")[0].rstrip(".") or type(error).__name__
