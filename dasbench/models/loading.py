"""Loading a checkpoint as a generator, and proving that our pass gives transformers' answers."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import torch
import transformers
from safetensors import SafetensorError
from torch import Tensor

from dasbench.errors import DasbenchError
from dasbench.models import kernels
from dasbench.models.families import BERT_FAMILIES, FAMILIES, PREFIX_LM_KEY, bert_gen, prefix_lm_inputs
from dasbench.models.generator import Generator, TokenFormat
from dasbench.models.locating import Checkpoint
from dasbench.models.prompting import Source
from dasbench.records import Document

PROBE_SOURCE, PROBE_SUMMARY = [5, 7, 4, 6], [7, 5, 6]


@contextmanager
def quiet() -> Iterator[None]:
    verbosity, bars = transformers.logging.get_verbosity(), transformers.logging.is_progress_bar_enabled()
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(verbosity)
        if bars:
            transformers.logging.enable_progress_bar()


def load_pretrained(checkpoint: Checkpoint, auto_class: Any, dtype: torch.dtype, **options: Any) -> tuple[Any, Any]:
    """transformers' own model and tokenizer. No pickle is read, and no remote code runs."""
    return load_incomplete(checkpoint, auto_class, dtype, (), **options)[:2]


def load_incomplete(
    checkpoint: Checkpoint, auto_class: Any, dtype: torch.dtype, optional: tuple[str, ...], **options: Any
) -> tuple[Any, Any, bool]:
    """The same, and whether any weights whose names start with one of `optional` were missing, and so are random."""
    try:
        with quiet():
            tokenizer = transformers.AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
            model, report = auto_class.from_pretrained(
                checkpoint.folder,
                dtype=dtype,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
                **options,
            )
    except (OSError, ValueError, ImportError, SafetensorError) as error:
        reason = str(error).strip().splitlines()[0]
        raise DasbenchError(f"The model {checkpoint.name} could not be loaded: {reason}") from error
    if missing := sorted(name for name in report["missing_keys"] if not name.startswith(optional)):
        raise DasbenchError(
            f"The model {checkpoint.name} lacks weights that this use needs ({missing[0]}). Choose another model."
        )
    if len(tokenizer) <= len(tokenizer.added_tokens_decoder) + 1:
        raise DasbenchError(f"The model {checkpoint.name} has no tokenizer. Save its tokenizer beside it.")
    return model.eval(), tokenizer, bool(report["missing_keys"])


def load_generator(checkpoint: Checkpoint, device: str = "cpu", dtype: str = "float32") -> Generator:
    config = checkpoint.config()
    is_bert = config.get("model_type") in BERT_FAMILIES
    if is_bert and not config.get(PREFIX_LM_KEY):
        raise DasbenchError(
            f"The model {checkpoint.name} is an encoder, which dasbench cannot decode as it is. "
            f"Make a generator of it with: dasbench train generator --init {checkpoint.name}"
        )
    family = bert_gen if is_bert else FAMILIES.get(config.get("model_type", ""))
    if family is None:
        remote = " It needs remote code, which dasbench never runs." if "auto_map" in config else ""
        raise DasbenchError(
            f"The model {checkpoint.name} is of type '{config.get('model_type')}', which dasbench cannot "
            f"decode.{remote} It supports: {', '.join(FAMILIES)}."
        )
    model, tokenizer = load_pretrained(checkpoint, auto_class_of(config["model_type"]), getattr(torch, dtype))
    token_format = token_format_of(model, tokenizer, checkpoint)
    with torch.no_grad():
        expected = _probe_transformers(model, token_format)
        network = family(model)
        del model
        gc.collect()
        kernels.pack(network.to(device))
        for weight in network.parameters():
            weight.data = weight.data.clone()  # Lets go of the mapped file, which counts as memory in use.
        generator = Generator(checkpoint, network, tokenizer, token_format)
        _check_probe(generator, expected, tolerance=1e-3 if dtype == "float32" else 0.2)
    return generator


def auto_class_of(model_type: str) -> Any:
    if model_type in BERT_FAMILIES:
        return transformers.AutoModelForMaskedLM
    has_encoder = transformers.CONFIG_MAPPING[model_type]().is_encoder_decoder
    return transformers.AutoModelForSeq2SeqLM if has_encoder else transformers.AutoModelForCausalLM


def token_format_of(model: Any, tokenizer: Any, checkpoint: Checkpoint) -> TokenFormat:
    if model.config.model_type in BERT_FAMILIES:
        if tokenizer.cls_token_id is None or tokenizer.sep_token_id is None:
            raise DasbenchError(f"The tokenizer of {checkpoint.name} needs a cls_token and a sep_token. Set both.")
        return TokenFormat(tokenizer.cls_token_id, None, (tokenizer.sep_token_id,))

    def token(name: str) -> Any:
        value = getattr(model.generation_config, name, None)
        return checkpoint.config().get(name) if value is None else value

    start, ends = token("decoder_start_token_id"), token("eos_token_id")
    start = token("bos_token_id") if start is None else start
    ends = tokenizer.eos_token_id if ends is None else ends
    has_encoder = model.config.is_encoder_decoder
    if ends is None or (has_encoder and start is None):
        raise DasbenchError(
            f"The model {checkpoint.name} names no start or no end token. "
            "Set decoder_start_token_id and eos_token_id in its generation_config.json."
        )
    ends = (ends,) if isinstance(ends, int) else tuple(dict.fromkeys(ends))
    return TokenFormat(start, token("forced_bos_token_id"), ends) if has_encoder else TokenFormat(None, None, ends)


def _probe_transformers(model: Any, token_format: TokenFormat) -> Tensor:
    if token_format.start is None:
        inputs = {"input_ids": PROBE_SOURCE + PROBE_SUMMARY[:-1]}
    else:
        inputs = {"input_ids": PROBE_SOURCE, "decoder_input_ids": [token_format.start, *PROBE_SUMMARY[:-1]]}
    tensors = {name: torch.tensor([tokens], device=model.device) for name, tokens in inputs.items()}
    if model.config.model_type in BERT_FAMILIES:
        source, summary = tensors.values()
        tensors = prefix_lm_inputs(model, source, source.new_tensor([len(PROBE_SOURCE)]), summary)
    logits: Tensor = model(**tensors, use_cache=False).logits[0, -len(PROBE_SUMMARY) :]
    return logits.float()


def _check_probe(generator: Generator, expected: Tensor, tolerance: float) -> None:
    source = Source(Document("", ""), PROBE_SOURCE, PROBE_SOURCE)
    (states,) = next(generator.states([source], [[PROBE_SUMMARY]]))
    logits = generator.network.vocabulary(states).float().cpu()
    if (logits - expected).norm() > tolerance * expected.norm():
        raise DasbenchError(
            f"The model {generator.checkpoint.name} has an option that dasbench does not implement: its "
            "logits differ from transformers'. Decode it elsewhere, and use `dasbench score` on the outputs."
        )
