"""One contract over every kind of source, blocking and async."""

import pytest

from tests.io import kinds
from tests.io.contract import CLAUSES, Subject
from tests.io.samples import write_samples
from tests.support.resources import open_descriptors
from tests.support.runtime import IN_PYODIDE, run_async

KINDS = list(kinds.LOCAL)
if IN_PYODIDE:
    from tests.io import js_kinds

    KINDS += js_kinds.BLOBS + js_kinds.ARRAYS

both_forms = pytest.mark.parametrize("form", ["blocking", "async"])


def check(kind, form, **places):
    for clause in CLAUSES:
        with Subject(kind, form, **places) as subject:
            run_async(clause(subject))


@both_forms
@pytest.mark.parametrize("kind", KINDS)
def test_local_source(kind, form, samples):
    before = open_descriptors()
    check(kind, form, root=samples)
    assert open_descriptors() <= before


@both_forms
def test_file_system(form, folder):
    write_samples(folder)
    check(kinds.path, form, root=folder)


@both_forms
@pytest.mark.parametrize("kind", kinds.REMOTE)
def test_remote_source(kind, form, samples, serve):
    check(kind, form, url=serve(samples).url())
