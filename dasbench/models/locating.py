"""Finding a checkpoint's files and naming their content, without torch."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from dasbench.errors import DasbenchError
from dasbench.progress import log
from dasbench.storage import check_version, file_fingerprint, fingerprint

SMALL_FILES = ["*.json", "*.txt", "*.model", "*.spm", "*.jinja"]
WEIGHTS = "model*.safetensors"
TRAINING_FILE = "training.json"
TRAINING_FORMAT_VERSION = 1


@dataclass(frozen=True)
class Checkpoint:
    """A model as the user named it, and exactly which files that meant."""

    name: str
    folder: Path
    revision: str | None
    """The Hub's commit, or None for a local folder."""
    fingerprint: str

    def config(self, file: str = "config.json") -> dict[str, Any]:
        path = self.folder / file
        try:
            values: dict[str, Any] = json.loads(path.read_bytes()) if path.is_file() else {}
        except ValueError as error:
            raise DasbenchError(f"{path} is not valid JSON ({error}). Save the model again.") from None
        return values

    def training(self) -> dict[str, Any]:
        """What `dasbench train generator` recorded, if it made this model."""
        training = self.config(TRAINING_FILE)
        check_version(self.folder / TRAINING_FILE, training.get("format_version", 1), TRAINING_FORMAT_VERSION)
        return training

    def prefix(self) -> str:
        """The words that a T5 expects before a text to summarise."""
        tasks = self.config().get("task_specific_params") or {}
        return tasks.get("summarization", {}).get("prefix") or ""

    def trained_on(self) -> frozenset[str]:
        """The source hashes of the documents that such a model was trained or validated on."""
        return frozenset(self.training().get("trained_on", ()))

    def trained_prompt(self, task: str | None) -> str | None:
        """The prompt that such a model learnt for this task's domain, or else its prompt for unseen ones."""
        training = self.training()
        prompt: str | None = training.get("prompts", {}).get(task, training.get("unseen_prompt"))
        return prompt


def locate(model: str | Path, revision: str | None = None) -> Checkpoint:
    """Resolve a folder or a Hub id, downloading what the cache lacks."""
    name, folder = str(model), Path(model).expanduser()
    if folder.is_dir():
        if revision:
            raise DasbenchError(f"--revision is for models on the Hub, and {name} is a folder. Leave it out.")
        files = sorted(path for pattern in [*SMALL_FILES, WEIGHTS] for path in folder.glob(pattern))
        content = fingerprint([(path.name, file_fingerprint(path)) for path in files])
        found = Checkpoint(name, folder, None, content)
    else:
        folder = _download(name, revision)
        found = Checkpoint(name, folder, folder.name, folder.name[:16])
    if found.training().get("finished") is False:
        if not any(folder.glob(WEIGHTS)):
            raise DasbenchError(f"The training of {name} has kept no weights yet. Run its command again to go on.")
        log.warning(f"The training of {name} has not finished: these are its best weights so far.")
    if not (folder / "config.json").is_file():
        raise DasbenchError(f"The model {name} has no config.json. Give a transformers checkpoint.")
    if not any(folder.glob(WEIGHTS)):
        raise DasbenchError(
            f"The model {name} has no safetensors weights, and dasbench loads no pickles. "
            "Save it again with save_pretrained(), and give that folder."
        )
    return found


def _download(name: str, revision: str | None) -> Path:
    from huggingface_hub import errors, snapshot_download
    from huggingface_hub.utils.tqdm import disable_progress_bars

    def fetch(cached_only: bool) -> Path:
        patterns = [*SMALL_FILES, WEIGHTS]
        return Path(
            snapshot_download(
                name,
                revision=revision,
                allow_patterns=patterns,
                ignore_patterns="*/*",
                local_files_only=cached_only,
            )
        )

    try:
        try:
            # A cached copy is used as it is, so that a command's meaning does not shift under a resumed run.
            with disable_progress_bars():
                folder = fetch(cached_only=True)
            if any(folder.glob(WEIGHTS)) and (folder / "config.json").is_file():
                return folder
        except FileNotFoundError:
            pass
        return fetch(cached_only=False)
    except errors.HFValidationError:
        raise DasbenchError(f"There is no model folder at {name}. Give a folder or a Hub id.") from None
    except (OSError, errors.HfHubHTTPError) as error:
        at = f" at revision {revision}" if revision else ""
        raise DasbenchError(
            f"The model {name}{at} is not a folder, and could not be fetched from the Hub "
            f"({type(error).__name__}). Check its name, your access and the network, or give a folder."
        ) from None
