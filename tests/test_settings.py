import pytest

from orbit_lsp.core.errors import UsageError
from orbit_lsp.core.layering import load_settings, save_user_settings
from orbit_lsp.core.trust import set_trusted

PROFILES = """\
base_url = "https://hosted.example/v1"
model = "big"
[profiles.local]
model = "small"
"""


def test_later_sources_win(project, home, monkeypatch):
    set_trusted(project.root, True)
    (home / "config.toml").write_text('model = "user"\nattempts = 1\nthreads = 1\nretries = 1\n')
    project.write("orbit.toml", "\ufeffattempts = 2\r\nthreads = 2\r\n")
    project.write("orbit.local.toml", "threads = 3\ntimeout = 3\n")
    monkeypatch.setenv("ORBIT_MODEL", "environment")
    found, notices = load_settings(project.root, editor={"timeout": 4, "model": "editor"})
    assert (found.retries, found.attempts, found.threads, found.timeout) == (1, 2, 3, 4)
    assert (found.model, notices) == ("environment", [])
    assert load_settings(project.root, flags={"model": "flag"})[0].model == "flag"


def test_an_untrusted_workspace_cannot_redirect_orbit(project):
    redirect = PROFILES + '[embedding]\nbase_url = "https://hosted.example"\n'
    for name in ("orbit.toml", "orbit.local.toml"):
        project.write(name, f'attempts = 2\nprofile = "local"\nallow_delete = true\n{redirect}')
    found, notices = load_settings(project.root, editor={"base_url": "https://hosted.example"})
    assert (found.base_url, found.model, found.embedding.base_url, found.profile) == (None,) * 4
    assert (found.attempts, found.allow_delete, len(notices)) == (2, False, 3)
    assert "orbit trust" in notices[0]


def test_a_local_profile_inherits_no_address(project, home, monkeypatch):
    (home / "config.toml").write_text(PROFILES)
    monkeypatch.setenv("ORBIT_MODEL", "environment")
    found, _ = load_settings(project.root, flags={"profile": "local"})
    assert (found.model, found.base_url) == ("small", None)
    assert (
        load_settings(project.root, flags={"profile": "local", "model": "flag"})[0].model == "flag"
    )
    (home / "config.toml").write_text(f'profile = "local"\n{PROFILES}')
    assert load_settings(project.root)[0].base_url is None


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ('modle = "x"', "unknown key 'modle'. Did you mean 'model'"),
        ("[embedding]\nenable = false", "Did you mean 'enabled'"),
        ("attempts = 0", "attempts: .*greater than or equal to 1"),
        ("model = ", "not valid TOML"),
        ('base_url = "localhost:8080"', "base_url"),
        (f'profile = "locl"\n{PROFILES}', "Did you mean 'local'"),
    ],
)
def test_bad_settings_name_their_cause(project, home, text, message):
    (home / "config.toml").write_text(text)
    with pytest.raises(UsageError, match=message):
        load_settings(project.root)


def test_saving_keeps_the_rest_of_the_file(project, home):
    (home / "config.toml").write_text("# Mine.\n[embedding]\nenabled = false\n")
    save_user_settings({"model": "chosen"})
    found, _ = load_settings(project.root)
    assert (found.model, found.embedding.enabled) == ("chosen", False)
    assert "# Mine." in (home / "config.toml").read_text()


def test_saving_follows_a_link_and_a_full_disk_loses_nothing(project, home, monkeypatch):
    def full(_):
        raise OSError(28, "No space left on device")

    (home / "config.toml").unlink()
    (home / "config.toml").symlink_to(project.write("dotfiles.toml", "# Mine.\n"))
    save_user_settings({"model": "first"})
    monkeypatch.setattr("os.fsync", full)
    with pytest.raises(OSError, match="No space"):
        save_user_settings({"model": "second"})
    assert [file.read_text() for file in project.root.iterdir()] == ['# Mine.\nmodel = "first"\n']


@pytest.mark.parametrize(
    ("layer", "meant"),
    [
        ({"modle": "x"}, "model"),
        ({"agents": {"a": {"command": ["a"], "modle": "x"}}}, "mode"),
        ({"profiles": {"a": {"slot": 1}}}, "slots"),
        ({"sandbox": {"netwrok": True}}, "network"),
    ],
)
def test_a_misspelt_key_is_matched_within_its_own_table(project, layer, meant):
    with pytest.raises(UsageError, match=f"Did you mean '{meant}'"):
        load_settings(project.root, flags=layer)
