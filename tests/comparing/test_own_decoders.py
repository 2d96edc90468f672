"""The five decoders, gated against tests/baselines/.

After a change that is meant to alter their outputs, write the baselines again and commit them:

    DASBENCH_UPDATE_BASELINES=1 .venv/bin/pytest tests/comparing/test_own_decoders.py

Another processor may flip a near-tie, and with it a few outputs or a discriminator's weights. That is noise to the
gate, and the tolerance leaves room besides.
"""

from pathlib import Path

import dasbench

BASELINES = Path(__file__).parents[1] / "baselines"


def test_no_decoder_has_become_worse(tmp_path):
    runs = dasbench.run(
        "greedy,beam,beam-rules,das-single,das-retrain",
        "sample",
        limit=12,
        train_limit=10,
        settings={"max_tokens": 24, "max_source_tokens": 64, "beams": 2, "k_rerank": 6, "rounds": 1},
        metrics="rouge,length,novelty,repetition",
        device="cpu",
        dtype="float32",
        out=tmp_path,
    )
    for run in runs:
        watched = ["rouge1", "delta_len", "delta_nov3", "delta_rep1"]
        dasbench.assert_no_regression(run, BASELINES / f"{run.record.decoder}.json", metrics=watched, tolerance=1)
