from pathlib import Path

import pytest

from skinsim import BVCM, InputError, fit_filter, generate
from skinsim.cli.report import parameter_table, read_parameters
from skinsim.fitting import unfitted_filter
from skinsim.settings import Settings


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("stage2_quantil=0.9", "Did you mean 'stage2_quantile'"),
        ("SEED=1", "Did you mean 'seed'"),
        ("stage2_quantile=95", "stage2_quantile.*less than 1"),
        ("alpha=nan", "alpha"),
        ("seed=yes", "seed"),
        ("anchors=400,555", "anchors.*multiple of 10"),
        ("quantiles=0.9,0.1", "ascending"),
        ("boundary=150", "boundary"),
        ("thin=1000", "draws / thin"),
        ("candidates=nowhere.csv", "no such file"),
        ("sweep=[[2]]", "sweep"),
        ("mean=constant", "no effect without"),
        ("mean=cubic", "mean"),
        ("seed", "NAME=VALUE"),
    ],
)
def test_bad_parameters_are_refused_by_name(assignment, message):
    with pytest.raises(InputError, match=message):
        Settings.checked(read_parameters(None, [assignment]))


def test_a_file_and_assignments_combine(tmp_path):
    (tmp_path / "p.yml").write_text("seed: 1\nwavelengths: 400:700:10\nsites: [2, Chin]\nbaseline: null\ndraws: 500\n")
    values = read_parameters(
        tmp_path / "p.yml", ["seed=2", "anchors=400, 700", "sweep=[[2, 3]]", "noise_prior=[2,1e-3]"]
    )
    settings = Settings.checked(values)
    assert (settings.seed, settings.wavelengths, settings.sites) == (2, "400:700:10", ("2", "chin"))
    assert (unfitted_filter("rules", settings).anchors, settings.sweep) == ((400, 700), ((2, 3),))
    assert vars(unfitted_filter("two-stage", settings).model) == vars(
        BVCM(draws=500, noise_prior=(2, 0.001), random_state=2)
    )


@pytest.mark.parametrize(("mean", "of_stage2"), [("quadratic", "quadratic"), ("constant", "linear")])
def test_stage_2_keeps_the_indices_and_takes_no_covariates(mean, of_stage2):
    settings = Settings.checked(read_parameters(None, ["covariates=gender, age group", f"mean={mean}"]))
    assert settings.covariates == ("gender", "age group")
    assert vars(unfitted_filter("two-stage", settings).model) == vars(BVCM(of_stage2))


@pytest.mark.parametrize(
    "call",
    [
        lambda: fit_filter("two-stage", covariates="gender"),
        lambda: fit_filter("calibrated", mean="quadratic"),
        lambda: generate(1, method="bvcm", covariates="gender", mean="constant"),
    ],
)
def test_covariates_and_mean_are_refused_where_they_have_no_effect(call):
    with pytest.raises(InputError, match="has no effect"):
        call()


def test_settings_survive_the_trip_to_a_notebook():
    assert Settings.checked(Settings().model_dump(mode="json")) == Settings()


def test_the_docs_list_todays_parameters():
    docs = (Path(__file__).parents[1] / "docs" / "parameters.md").read_text(encoding="utf-8")
    assert docs.endswith(parameter_table() + "\n"), "run `make docs`"
