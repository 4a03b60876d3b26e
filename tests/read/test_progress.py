"""The progress callback and the bar."""

import pytest

import onnxfs
from tests.support.encoding import INT64, field, model_of, tensor


def assert_climbs_to(reports, total):
    done = [report.done for report in reports]
    assert done == sorted(done)
    assert [report.finished for report in reports] == [False] * (len(reports) - 1) + [True]
    assert reports[-2].done == reports[-1].done == reports[-1].total == total


def test_each_call_reports_up_to_its_total(path, weight, call):
    reports = []
    with call(onnxfs.open, path, progress=reports.append) as model:
        assert reports[0].total is None
        assert_climbs_to(reports, model.stats.bytes)
        reports.clear()
        call(model.read)
        assert_climbs_to(reports, 3 * weight.nbytes)
        assert {report.file for report in reports} == {
            str(path),
            str(path.with_suffix(".data")),
            "",
        }
        assert reports[-1].stats == model.stats


def test_encoded_values_count_as_they_are_stored():
    reports = []
    data = model_of(tensor("t", INT64, [5000], field(7, bytes(5000))))
    model = onnxfs.open(data, progress=reports.append)
    reports.clear()
    model.read()
    assert_climbs_to(reports, 5003)


@pytest.mark.parametrize("remote", [False, True], ids=["path", "url"])
def test_loading_is_one_climb(path, weight, serve, remote):
    reports = []
    source = serve(path.parent).url(path.name) if remote else path
    onnxfs.load_weights(source, progress=reports.append)
    assert_climbs_to(reports, reports[-1].total)
    assert reports[-1].total >= 3 * weight.nbytes


def test_an_error_in_the_callback_stops_the_call(path):
    with pytest.raises(ZeroDivisionError):
        onnxfs.load_weights(path, progress=lambda _: 1 / 0)


@pytest.mark.native
def test_the_bar_fills(path, capsys):
    onnxfs.load_weights(path, progress=True)
    drawn = capsys.readouterr()
    assert drawn.out == ""
    assert "100%" in drawn.err.split("\r")[-1]
    assert drawn.err.count("\n") == 1
