"""Which engine is chosen, shown with installations that hold nothing but the telling files."""

import hashlib
from pathlib import Path

import pytest

from passgate.dataplane import engines
from passgate.dataplane.engines import find_engine
from passgate.errors import UserError


@pytest.fixture(autouse=True)
def bare_machine(monkeypatch, tmp_path):
    monkeypatch.delenv("PASSGATE_CLICK", raising=False)
    monkeypatch.delenv("PASSGATE_FASTCLICK", raising=False)
    monkeypatch.setenv("PATH", ":".join(f"{tmp_path}/{name}/bin" for name in ("other", "fastclick", "click")))
    monkeypatch.setattr(engines, "BUNDLE", tmp_path / "bundle")
    write("bundle/bin/passgate-engine")


def write(path, text=""):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    Path(path).write_text(text)
    Path(path).chmod(0o755)
    return Path(path).resolve()


def install(name, prefix=None, built_for="this build"):
    prefix = prefix or name
    write(f"{prefix}/include/click/config.h")
    if name == "fastclick":
        write(f"{prefix}/include/click/batchelement.hh")
    if built_for:
        write(f"bundle/lib/{name}/built-for.sha256", hashlib.sha256(built_for.encode()).hexdigest())
    return write(f"{prefix}/bin/click", "this build")


def test_the_default_is_click_once_it_is_installed():
    write("other/bin/click")  # an unrelated program of the same name
    fastclick = install("fastclick")
    assert find_engine(None).name == "builtin"
    click = install("click")
    assert find_engine(None).binary == click
    assert find_engine("fastclick").binary == fastclick


def test_the_variable_comes_before_the_path(monkeypatch):
    install("click")
    elsewhere = install("click", "elsewhere")
    monkeypatch.setenv("PASSGATE_CLICK", str(elsewhere))
    assert find_engine("click").binary == elsewhere


def test_a_variable_that_names_the_wrong_program_is_an_error(monkeypatch):
    monkeypatch.setenv("PASSGATE_CLICK", str(install("fastclick")))
    with pytest.raises(UserError, match=r"PASSGATE_CLICK=.* is not the bin/click of an installed click"):
        find_engine(None)


@pytest.mark.parametrize("name", ["click", "fastclick"])
def test_a_missing_engine_links_to_its_install_page(name):
    with pytest.raises(UserError, match=rf"not installed: .*https://github\.com/\w+/{name}/"):
        find_engine(name)


@pytest.mark.parametrize(
    ("built_for", "cause"), [(None, "not built for"), ("older", "built for another click")]
)
def test_a_package_must_fit_its_click(built_for, cause):
    install("click", built_for=built_for)
    with pytest.raises(UserError, match=f"{cause}.* make$"):
        find_engine("click")


def test_an_unknown_name_lists_the_known_ones():
    with pytest.raises(UserError, match="builtin, click, fastclick"):
        find_engine("quick")
