"""Group photos and films, through the command."""

from fractions import Fraction

import av
import numpy as np
import pytest
from PIL import Image, ImageSequence

import styledial as package
from styledial.pipeline.config.params import load_config
from tests import sandbox
from tests.faces import as_model_of_faces, scene
from tests.pipeline.test_faces import write_portraits
from tests.stages import projects

HEADS = (90, 100, 140, 0), (290, 110, 150, -30)


@pytest.fixture(scope="module")
def model(reproduced, tmp_path_factory):
    return as_model_of_faces(
        projects.emboldened(reproduced[0], tmp_path_factory.mktemp("faces") / "model")
    )


def changed_heads(before, after, heads=HEADS, least=1):
    """Which heads changed, once it is asserted that nothing else did."""
    change, found = abs(np.asarray(after, int) - before).max(2), []
    for x, y, side, _ in heads:
        square = change[y - side // 2 : y + side // 2, x - side // 2 : x + side // 2]
        found.append(bool((square >= least).mean() > 0.05))
        square[:] = 0
    assert change.max() < least
    return found


def test_all_faces_change_or_the_chosen_one_and_a_photo_without_any_stays(
    styledial, model, tmp_path
):
    (photo := scene((400, 220), *HEADS)).save(group := tmp_path / "group.png")
    scene((300, 200)).save(cup := tmp_path / "cup.png")

    def translate(*words, status=0):
        return styledial(
            "translate", model, *words, "--to=70", "--out", tmp_path / "o", status=status
        )

    said = translate(group, cup, status=1)
    assert "cup.png shows no face" in said
    assert "Of 2 inputs, 1 had no face" in said
    assert Image.open(tmp_path / "o/cup.png").tobytes() == Image.open(cup).tobytes()
    assert changed_heads(photo, Image.open(tmp_path / "o/group.png")) == [True, True]
    translate(group, "--face=2")
    assert changed_heads(photo, Image.open(tmp_path / "o/group.png")) == [False, True]
    assert "has no face 3: 2 could be found" in translate(group, "--face=3", status=1)
    assert "without --whole" in translate(group, "--face=1", "--whole", status=1)


def test_by_moves_each_face_from_its_own_value(styledial, model, tmp_path, monkeypatch):
    loaded, photo = package.load(model), scene((400, 220), *HEADS)
    values = iter([10, 30])
    with monkeypatch.context() as patched:
        patched.setattr(
            type(loaded.model), "read_position", lambda m, _: m.dial.position_of(next(values))
        )
        both = loaded.translate(photo, by=21)
    assert both.crop((0, 0, 190, 220)) == loaded.translate(photo, to=31).crop((0, 0, 190, 220))
    assert both.crop((190, 0, 400, 220)) == loaded.translate(photo, to=51).crop((190, 0, 400, 220))

    photo.save(tmp_path / "us.png")
    words = "translate", model, tmp_path / "us.png", "--by", "+20", "--out", tmp_path / "o"
    styledial(*words, "--by", "-10")
    assert {path.name for path in (tmp_path / "o").iterdir()} == {"us-+20.png", "us--10.png"}
    assert "not both" in styledial(*words, "--to=3", status=1)


def pan(at):
    return [(x + at, y, side, tilt) for x, y, side, tilt in HEADS]


TIMES = [0, 40, 80, 200, 240, 250, 300, 400]  # in milliseconds, and uneven


def write_video(path, rotation):
    """With sound, and stored on its side as a phone does."""
    with av.open(path, "w") as file:
        video = file.add_stream("libx264", 25, {"crf": "10"}, time_base=Fraction(1, 1000))
        video.cctx.width, video.cctx.height = (220, 400) if rotation else (400, 220)
        video.cctx.colorspace, video.cctx.max_b_frames = 1, 0
        video.set_display_rotation(rotation)
        sound = file.add_stream("aac", 8000, layout="mono")
        for at, time in enumerate(TIMES):
            frame = av.VideoFrame.from_image(
                scene((400, 220), *pan(at)).rotate(-rotation, expand=True)
            )
            frame = frame.reformat(format="yuv420p", dst_colorspace=1)
            frame.pts, frame.time_base = time, Fraction(1, 1000)
            file.mux(video.encode(frame))
        tone = av.AudioFrame.from_ndarray(
            np.sin(np.arange(4000, dtype="float32"))[None], "fltp", "mono"
        )
        tone.sample_rate, tone.pts = 8000, 0
        file.mux([*video.encode(), *sound.encode(tone), *sound.encode()])
    return path


def read_video(path):
    with av.open(path) as file:
        frames = [*file.decode(video=0)]
    with av.open(path) as file:
        sound = [(packet.pts, bytes(packet)) for packet in file.demux(audio=0) if packet.size]
    pictures = [frame.to_image().rotate(frame.rotation, expand=True) for frame in frames]
    return pictures, [frame.time for frame in frames], sound


@pytest.mark.parametrize(("name", "rotation"), [("clip.mp4", 0), ("a b#.MOV", -90)])
def test_a_video_keeps_its_sound_times_rotation_and_colours(
    name, rotation, styledial, model, tmp_path
):
    (folder := tmp_path / "in").mkdir()
    film, words = (
        write_video(folder / name, rotation),
        ("translate", model, folder, "--to=70", "--out", tmp_path / "o"),
    )
    styledial(*words)
    (result,) = (tmp_path / "o").iterdir()
    (before, *rest), (after, *kept) = read_video(film), read_video(result)
    assert (result.name, kept) == (name.replace("MOV", "mov"), rest)
    for at, (a, b) in enumerate(zip(before, after, strict=True)):
        change = np.asarray(b, float) - a
        assert abs(change[:, 170:200].mean((0, 1))).max() < 1.5  # between the heads
        for x, y, *_ in pan(at):
            assert (
                abs(change[y - 20 : y + 20, x - 20 : x + 20]).mean()
                > 2 * abs(change[:, 170:200]).mean()
            )
    assert "Replacing" in styledial(*words)


def test_a_gif_keeps_its_times_its_loop_and_all_other_pixels(styledial, model, tmp_path):
    first, *rest = (scene((400, 220), *pan(at)) for at in range(3))
    first.save(tmp_path / "a.gif", append_images=rest, duration=[30, 200, 70], loop=2)
    words = "translate", model, tmp_path / "a.gif", "--to=70", "--face=1", "--out", tmp_path / "o"
    styledial(*words)
    before, after = (Image.open(path) for path in (tmp_path / "a.gif", tmp_path / "o/a.gif"))
    assert (after.n_frames, after.info["loop"]) == (3, 2)
    for at, (a, b) in enumerate(zip(*map(ImageSequence.Iterator, (before, after)), strict=True)):
        assert changed_heads(a.convert("RGB"), b.convert("RGB"), pan(at)) == [True, False]
        assert a.info["duration"] == b.info["duration"]
    assert "Replacing" in styledial(*words)


def test_a_broken_or_interrupted_film_leaves_no_file(styledial, model, tmp_path, monkeypatch):
    film, out = write_video(tmp_path / "clip.mp4", 0), ("--to=70", "--out", tmp_path / "o")
    (tmp_path / "cut.mp4").write_bytes(film.read_bytes()[:2000])
    assert "cut.mp4 cannot be read as a film" in styledial(
        "translate", model, tmp_path / "cut.mp4", *out, status=1
    )
    frames = iter(range(4))

    def blend(predictor, image, results):
        if next(frames, None) is None:
            raise KeyboardInterrupt
        return image.photo

    monkeypatch.setattr(type(package.load(model)), "blend", blend)
    styledial("translate", model, film, *out, status=130)
    assert not list((tmp_path / "o").iterdir())


def test_init_and_check_align_loose_portraits_unless_told_not_to(styledial, tmp_path):
    folder = write_portraits(tmp_path / "loose", 35)
    assert "cut to their faces" in styledial("check", folder, "--sheet", tmp_path / "sheet.png")
    for name, words, align in (("auto", [], True), ("off", ["--set=dataset.align=false"], False)):
        styledial(
            "init", tmp_path / name, "--data", folder, "--preset=cpu", "--method=stargan2", *words
        )
        assert load_config(tmp_path / name / "params.yaml").datasets["loose"].align == align


@pytest.mark.full
def test_the_demo_saves_what_it_shows(model, tmp_path):
    heads = [(4 * x, 4 * y, 4 * side, tilt) for x, y, side, tilt in HEADS]
    (photo := scene((1600, 880), *heads)).save(tmp_path / "us.png")
    scene((300, 700)).save(tmp_path / "tall.png")
    command = f"""styledial demo {model} --port 5000 & server=$!
        HOME=$PWD python -P {projects.CHECKOUT}/tests/stages/try_demo.py; status=$?
        kill $server; wait $server; exit $status"""
    sandbox.run(command, tmp_path, PYTHONPATH=str(projects.CHECKOUT)).assert_quiet()
    for name, face in (("both", None), ("second", 2)):
        saved, shown = (Image.open(tmp_path / f"{name}{end}") for end in (".png", "-preview.jpg"))
        assert (
            saved.tobytes()
            == package.load(model).translate(photo, to=70, seed=1, face=face).tobytes()
        )
        saved, shown, source = (
            np.asarray(p.resize((100, 55), Image.Resampling.BOX), int)
            for p in (saved, shown, photo)
        )
        edited = abs(saved - source).max(2) > 2
        assert abs(saved - shown)[edited].mean() < 0.25 * abs(saved - source)[edited].mean()
