"""The page and the trace of a whole session."""

import numpy as np
import pytest

import wavesim


@pytest.fixture(scope="module")
def session(example):
    torch = pytest.importorskip("torch")
    matrix, out = np.ones((2, 64, 64), np.float32)
    with wavesim.simulate("gfx942", caches="cold") as session:
        naive, padded = (wavesim.load(example / "transpose.s", kernel=name) for name in ("naive", "padded"))
        naive.run((2, 2), (32, 8), [matrix, out, 64])
        with torch.cuda.stream(torch.cuda.Stream()):
            padded.run((2, 2), (32, 8), [matrix, out, 64])
        naive.run((2, 2), (32, 8), [matrix, out, 64])
    return session


def test_each_launch_on_the_page_leads_to_its_timeline(session, open_page, tmp_path):
    session.html(tmp_path / "all.html")
    page = open_page(tmp_path / "all.html")
    heading = page.frame_locator("#frame").locator("h1")
    assert "3 launches" in page.inner_text("h1") and heading.inner_text() == "naive"
    # The middle of the second stream's row, which is where the second of three launches lies.
    lanes = page.locator("#lanes")
    lanes.click(position={"x": lanes.bounding_box()["width"] / 2 + 40, "y": 59})
    heading.filter(has_text="padded").wait_for()
    page.click("#next")
    heading.filter(has_text="naive").wait_for()
    assert page.inner_text("#chosen-name") == "Launch 3: naive"
    assert "repeats launch 1" in page.inner_text("#chosen-note")
    page.click("button.launch:text('2')")
    heading.filter(has_text="padded").wait_for()


def test_the_trace_has_launches_by_stream_and_their_waves_within_them(session, tmp_path):
    schema = pytest.importorskip("perfetto.protos.perfetto.trace.perfetto_trace_pb2")
    session.perfetto(path := tmp_path / "all.pftrace")
    packets = schema.Trace.FromString(path.read_bytes()).packet
    tracks = {each.track_descriptor.uuid: each.track_descriptor for each in packets}
    uuid_of = {track.name: uuid for uuid, track in tracks.items()}

    def events_under(name):
        def is_under(uuid):
            return uuid == uuid_of[name] or (uuid and is_under(tracks[uuid].parent_uuid))

        return [each for each in packets if is_under(each.track_event.track_uuid)]

    ends = np.cumsum([0, *(1000 * each.microseconds for each in session.results)]).round().tolist()
    default, other = events_under("default stream"), events_under("stream 1")
    assert [each.timestamp for each in default] == ends
    assert [each.timestamp for each in other] == ends[1:3] and other[0].track_event.name == "padded"
    own = events_under("Launch 2: padded")
    assert len(own) > 1000 and all(ends[1] <= each.timestamp <= ends[2] for each in own)
    assert own[0].track_event.flow_ids == other[0].track_event.flow_ids != []
