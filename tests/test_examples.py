"""Every script in examples/ runs, and the quickstart takes any ordinary photograph."""

import runpy
import sys
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

import kmeans_fast as kf

EXAMPLES = Path(__file__).parents[1] / "examples"
GRADIENT = np.arange(24 * 32, dtype=np.uint16).reshape(24, 32) // 3  # every byte value


@pytest.fixture
def run(scratch_folder, monkeypatch):
    """In this process, which spares each script its imports. Returns the script's names."""

    def run_script(name, *arguments):
        monkeypatch.setattr(sys, "argv", [name, *arguments])
        return runpy.run_path(str(EXAMPLES / name), run_name="__main__")

    return run_script


@pytest.mark.parametrize("name", sorted(path.name for path in EXAMPLES.glob("*.py")))
def test_example_runs_and_reports(name, run, capsys):
    run(name)
    assert capsys.readouterr().out
    for picture in Path().glob("*.png"):
        assert np.ptp(Image.open(picture).convert("L")) > 100


def test_customers_keep_their_numbers_next_month(run):
    names = run("customers.py")
    model, february = names["model"], names["february"]
    assert model.k == 4
    assert (kf.kmeans(february, 4, init=model).labels == model.predict(february)).mean() > 0.99


def test_embeddings_finds_the_planted_copies(run):
    assert sorted(copy for _, copy in run("embeddings.py")["pairs"]) == list(range(1797, 1809))


def before_and_after(run, image, name="photo.png", **options):
    image.save(name, **options)
    run("quickstart.py", name, "-k", "8")
    return np.hsplit(np.asarray(Image.open("quickstart.png")).astype(int), 2)


@pytest.mark.parametrize(
    ("mode", "suffix"),
    [("L", "png"), ("LA", "png"), ("RGBA", "png"), ("P", "gif"), ("CMYK", "tif"), ("F", "tif")],
)
def test_quickstart_reads_every_mode(run, mode, suffix):
    image = Image.fromarray(GRADIENT.astype(np.uint8)).convert(mode)
    before, after = before_and_after(run, image, f"photo.{suffix}")
    assert (before == GRADIENT[..., None]).all()
    assert len(np.unique(after)) == 8
    assert np.abs(after - before).max() < 32


def test_quickstart_does_not_clip_16_bits(run):
    before, _ = before_and_after(run, Image.fromarray(GRADIENT * 257))
    assert (before == GRADIENT[..., None]).all()


def test_quickstart_turns_a_photograph_upright(run):
    exif = Image.Exif()
    exif[0x0112] = 6  # Orientation: a quarter turn clockwise
    before, _ = before_and_after(run, Image.fromarray(GRADIENT.astype(np.uint8)), exif=exif)
    assert (before[..., 0] == np.rot90(GRADIENT, -1)).all()


def test_quickstart_keeps_few_colors_and_shows_transparency_as_white(run):
    image = Image.fromarray(np.array([[[200, 0, 0, 255], [0, 0, 0, 0]]], np.uint8))
    before, after = before_and_after(run, image)
    assert before.tolist() == after.tolist() == [[[200, 0, 0], [255, 255, 255]]]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["absent.jpg"], "cannot read absent.jpg"),
        (["notes.txt"], "cannot read notes.txt"),
        (["photo.png", "-k", "0"], "k must be at least 1"),
        (["photo.png", "-o", "./photo.png"], "would overwrite"),
        (["photo.png", "-o", "absent/out.png"], "cannot write"),
    ],
)
def test_quickstart_says_what_is_wrong(run, capsys, arguments, cause):
    Path("notes.txt").write_text("not a picture")
    Image.new("L", (2, 2)).save("photo.png")
    with pytest.raises(SystemExit, match="2"):
        run("quickstart.py", *arguments)
    assert cause in capsys.readouterr().err
