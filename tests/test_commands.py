import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import skinsim
from skinsim.cli import main
from skinsim.core.errors import InputError
from skinsim.core.indices import melanin_index
from skinsim.core.spectra import BANDS, as_array, with_offset
from skinsim.data.reference import load_nist
from skinsim.filters.registry import METHODS
from skinsim.generators import GENERATORS
from skinsim.settings import Settings

ROOT = Path(__file__).parents[1]


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch, faces, bioskin):
    monkeypatch.chdir(tmp_path)
    table = pd.concat([faces[BANDS][::400], bioskin[BANDS][:20]], ignore_index=True)
    table.insert(0, "id", [f"{row:03}" for row in table.index])
    table.assign(note="=1+1").to_csv("spectra.csv", index=False)


@pytest.mark.parametrize("method", METHODS)
def test_check_writes_what_python_returns(method, capsys):
    assert main(["check", "spectra.csv", "--method", method, "-o", "out.parquet"]) == 0
    written, expected = pd.read_parquet("out.parquet"), skinsim.check("spectra.csv", method)
    pd.testing.assert_frame_equal(written, expected.astype({"verdict": str, "reason": str}))
    assert written[["id", "note"]].iloc[7].tolist() == ["007", "=1+1"]
    summary = capsys.readouterr().out
    assert f"40 spectra: {(written['verdict'] == 'accepted').sum()} accepted" in summary
    assert all(
        words in summary
        for words in ("percent (detected)", "ISSA, all sites" if method == "calibrated" else "ISSA, face sites", "EMIL")
    )


def test_a_camera_that_starts_at_420_nm_is_judged_and_its_undecided_are_counted(faces, capsys):
    skin = faces[BANDS[2:]][::100]
    noisy = skin + np.random.default_rng(0).normal(0, 1, skin.shape) * (np.arange(len(skin)) % 2)[:, None]
    (noisy - 3).to_csv("camera.csv", index=False)
    assert main(["check", "camera.csv", "--offset", "3", "-o", "out.csv"]) == 0
    verdicts = pd.read_csv("out.csv")["verdict"]
    assert (
        list(verdicts)
        == list(skinsim.check(noisy)["verdict"])
        == list(skinsim.check("camera.csv", offset=3)["verdict"])
    )
    assert verdicts[::2].eq("accepted").mean() > 0.85 and verdicts[1::2].eq("undecided").mean() > 0.7
    assert f"{verdicts.eq('undecided').sum()} undecided" in capsys.readouterr().out
    with pytest.raises(InputError, match="all 31 bands"):
        skinsim.check("camera.csv", "two-stage")


def test_a_broken_row_is_invalid_and_the_rest_are_judged_as_before():
    table = pd.read_csv("spectra.csv", dtype=str)
    table.loc[1, "450"], table.loc[2, "600"] = "oops", "140"
    table.to_csv("broken.csv", index=False)
    clean, broken = skinsim.check("spectra.csv"), skinsim.check("broken.csv")
    assert broken["verdict"][1:3].tolist() == ["invalid", "rejected"]
    assert "450 nm" in broken["reason"][1]
    assert broken["verdict"].drop([1, 2]).equals(clean["verdict"].drop([1, 2]))


def test_offset_alpha_and_units_take_effect(bioskin):
    assert skinsim.check(bioskin, offset=3).equals(skinsim.check(with_offset(bioskin, 3)))
    main(["check", "spectra.csv", "--offset", "3", "--alpha", "0.3", "-o", "out.csv"])
    out = pd.read_csv("out.csv")
    assert out["melanin_index"].to_numpy() == pytest.approx(melanin_index(as_array(pd.read_csv("spectra.csv")) + 3))
    assert (out["verdict"] == "accepted").equals(out["p_value"] > 0.3)
    with pytest.raises(InputError, match="fractions"):
        skinsim.check(bioskin[BANDS] / 100)
    assert "accepted" not in set(skinsim.check(bioskin[BANDS] / 100, units="percent")["verdict"])


@pytest.mark.parametrize("method", GENERATORS)
@pytest.mark.parametrize("name", ["made.csv", "made.xlsx", "made.parquet"])
def test_check_reads_what_generate_writes(method, name):
    assert main(["generate", "-n", "200", "--method", method, "--melanin", "45", "--seed", "3", "-o", name]) == 0
    expected = skinsim.generate(200, melanin=45, method=method, seed=3)
    assert as_array(skinsim.read_spectra(name)) == pytest.approx(as_array(expected))
    verdicts = skinsim.check(name, "two-stage")
    assert (verdicts["verdict"] == "accepted").mean() > 0.85
    assert verdicts["melanin_index"].mean() == pytest.approx(45, abs=0.1 if method == "mixture" else 2.5)


def test_the_summary_lists_the_three_commonest_reasons(capsys):
    main(["check", "spectra.csv", "-o", "out.csv"])
    shares = pd.read_csv("out.csv")["reason"].value_counts(normalize=True)
    listed = re.findall(r"^ +([\d.]+)%  (.+)$", capsys.readouterr().out, re.MULTILINE)
    assert [float(share) for share, _ in listed] == pytest.approx(100 * shares.iloc[:3], abs=0.051)
    assert all(f"{100 * shares[reason]:.1f}" == share for share, reason in listed)


def test_the_default_filter_judges_against_the_whole_body_unless_told_otherwise():
    forearms = load_nist()
    assert np.mean(skinsim.check(forearms)["verdict"] == "accepted") >= 0.88
    assert skinsim.check(forearms).equals(skinsim.check(forearms, sites="all"))
    assert not skinsim.check(forearms).equals(skinsim.check(forearms, sites="face"))
    assert skinsim.check(forearms, "two-stage").equals(skinsim.check(forearms, "two-stage", sites="face"))


@pytest.mark.parametrize(
    ("call", "keyword"),
    [
        (lambda: skinsim.generate(5, offset=10), "offset"),
        (lambda: skinsim.generate(5, draws=100), "draws"),
        (lambda: skinsim.check("spectra.csv", stage2_quantile=0.5), "stage2_quantile"),
        (lambda: skinsim.check("spectra.csv", candidates="spectra.csv"), "candidates"),
        (lambda: skinsim.fit_filter(units="percent"), "units"),
    ],
)
def test_a_keyword_without_effect_is_refused(call, keyword):
    with pytest.raises(InputError, match=f"^{keyword} has no effect"):
        call()


def test_default_outputs_replace_nothing():
    Path("generated.csv").write_text("mine")
    main(["generate", "-n", "3"])
    main(["check", "generated-2.csv"])
    assert Path("generated.csv").read_text() == "mine"
    assert len(pd.read_csv("generated-2-verdicts.csv")) == 3


@pytest.mark.parametrize(
    ("command", "message"),
    [
        ("check missing.csv", "missing.csv"),
        ("check spectra.csv -o spectra.csv", "would replace the input"),
        ("check spectra.csv -o out.docx", "unknown output format"),
        ("check spectra.csv --alpha 5", "alpha"),
        ("check spectra.csv --alpha 0.1 --method rules", "alpha has no effect"),
        ("check spectra.csv --sites knee", "knee"),
        ("check spectra.csv --reference spectra.csv", r"spectra.csv: .* at least 50"),
        ("generate -n 0", "at least 1"),
        ("generate -n 5 --melanin 200", "200|cover"),
        ("generate -n 5 --erythema nan --method bvcm", "finite"),
        ("report -p sed=1", "Did you mean 'seed'"),
        ("report -p reference=spectra.csv", r"at least \d+ spectra"),
        ("report -p baseline=spectra.csv", "row-for-row"),
    ],
)
def test_unusable_input_exits_2_with_one_message_and_changes_nothing(command, message, capsys):
    before = {path: path.read_bytes() for path in Path().rglob("*")}
    assert main(command.split()) == 2
    assert re.search(f"^skinsim: .*({message})", capsys.readouterr().err.splitlines()[-1])
    assert {path: path.read_bytes() for path in Path().rglob("*")} == before


def test_a_missing_quarto_says_how_to_get_it(monkeypatch, capsys):
    monkeypatch.setattr("shutil.which", lambda *args, **kwargs: None)
    assert main(["report"]) == 2
    assert "conda install -c conda-forge quarto" in capsys.readouterr().err


def test_a_file_of_many_chunks_keeps_its_order(bioskin):
    np.save("many.npy", np.tile(as_array(bioskin), (40, 1)))
    main(["check", "many.npy", "--method", "two-stage", "-o", "out.parquet"])
    out = pd.read_parquet("out.parquet")
    assert out["id"].astype(int).tolist() == list(range(1, 160_001))
    assert out["verdict"].tolist() == skinsim.check(bioskin, "two-stage")["verdict"].tolist() * 40


def test_check_loads_no_library_that_it_does_not_need():
    main(["check", "spectra.csv"])
    script = "import sys, skinsim.cli; skinsim.cli.main(['check', 'spectra.csv']); print(*sys.modules)"
    result = subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True)
    assert "Checkpoint reused" in result.stderr
    assert not {"matplotlib", "sklearn.mixture", "colour", "papermill", "umap"} & set(result.stdout.split())


@pytest.mark.parametrize("page", ["README.md", "docs/api.md"])
def test_the_python_in_the_docs_runs(page, monkeypatch):
    reports = []  # test_report.py renders for real
    monkeypatch.setattr("skinsim.render.runner.render", lambda parameters, output, to: reports.append(parameters))
    namespace = {}
    for block in re.findall(r"```python\n(.*?)```", (ROOT / page).read_text(encoding="utf-8"), re.DOTALL):
        exec(block, namespace)
    assert len(namespace["verdicts"]) == 40
    assert [Settings.checked(parameters).candidates.name for parameters in reports] == ["spectra.csv"]


@pytest.mark.parametrize(
    ("command", "words"),
    [
        ("check spectra.csv", ["Accepted (", "Rejected ("]),
        ("score spectra.csv $x$.csv", ["spectra.csv", "$x$.csv", "Real people"]),
        ("match $x$.csv", ["Measured less simulated", "thickness_um"]),
        ("fit spectra.csv", ["melanin", "blood", "misfit"]),
    ],
)
def test_plot_draws_the_result(command, words, bioskin):
    bioskin[:400].to_csv("$x$.csv", index=False)
    assert main([*command.split(), "--plot", "result.svg"]) == 0
    labels = re.findall(r"<!-- (.*) -->", Path("result.svg").read_text(encoding="utf-8").replace("\\$", "$"))
    assert all(any(label.startswith(word) for label in labels) for word in words)


def test_plot_copes_with_a_late_start_or_nothing_valid_and_is_refused_before_any_work():
    table = pd.read_csv("spectra.csv")
    table.drop(columns=BANDS[:3]).to_csv("camera.csv", index=False)
    table.assign(**{"500": "n/a"}, **{"510": "?"})[:2].to_csv("broken.csv", index=False)
    for command in ("check", "fit"):
        for name in ("camera", "broken"):
            assert main([command, f"{name}.csv", "--plot", f"{command}-{name}.png"]) == 0
            assert Path(f"{command}-{name}.png").read_bytes().startswith(b"\x89PNG")
    assert main(["check", "spectra.csv", "--plot", "spectra.csv"]) == 2
    assert not Path("spectra-verdicts.csv").exists()


def test_python_takes_a_folder_whose_files_start_at_different_wavelengths(faces):
    Path("mixed").mkdir()
    faces[BANDS][:3].to_csv("mixed/a.csv", index=False)
    faces[BANDS[2:]][3:5].to_csv("mixed/b.csv", index=False)
    for table in (skinsim.check("mixed"), skinsim.fit("mixed")):
        apart = [skinsim.check(f"mixed/{name}.csv")["verdict"].tolist() for name in "ab"]
        assert table["verdict"].tolist() == apart[0] + apart[1] and table.index.tolist() == list(range(5))


def test_the_readmes_command_prints_what_the_readme_shows(capsys):
    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    command, shown = re.search(r"```console\n\$ skinsim (.*?)\n(.*?)```", readme, re.DOTALL).groups()
    name, file = command.split()
    assert main([name, str(ROOT / file)]) == 0
    assert capsys.readouterr().out.replace(str(ROOT / file), file) == shown
