import json
import os
import threading

import pytest

from supervisor.core.text import one_line
from supervisor.env_files import NEAR_FOLDERS
from supervisor.masking import ANY_MASK, MASK, Masker
from supervisor.web.content import masker_for
from tests.support.waiting import wait_until

VALUE = "Zq7Zq7;Zq7&Zq7(Zq7"


def masked(masker, text):
    return masker.clean_whole(text) != text


@pytest.mark.parametrize(
    ("content", "secret"),
    [
        (f"ANY={VALUE}", VALUE),
        (f"\ufeffexport ANY = '{VALUE}'\r\n\r\n", VALUE),
        (f"ANY={VALUE} # staging", VALUE),
        (f"# OLD={VALUE}", VALUE),
        ('ANY="Zq7 #\\"Zq7\\" é"', 'Zq7 #"Zq7" é'),
        ('CERT="first Zq7Zq7Zq7\nZq7Zq7Zq7second"', "Zq7Zq7Zq7second"),
        ("DATABASE_URL=postgres://app:Zq7Zq7x@db/app", "Zq7Zq7x"),
        ("SMTP_PASS=swordfish", "swordfish"),
        ("ANY=`Zq7Zq7Zq7`", "Zq7Zq7Zq7"),
        ("ANY=Zq7Zq7Zq7#staging", "Zq7Zq7Zq7"),
        ("export PORT='1' ANY=Zq7Zq7Zq7; export MODE=dev", "Zq7Zq7Zq7"),
        ("declare -x ANY=Zq7Zq7Zq7", "Zq7Zq7Zq7"),
        ("ANY=Yp8Yp8Yp8,Zq7Zq7Zq7", "Zq7Zq7Zq7"),
        ("ANY=${OTHER:-Zq7Zq7Zq7}", "Zq7Zq7Zq7"),
        ("ANY=Zq7\\&Zq7$$Zq7", "Zq7&Zq7$Zq7"),
        ('OPEN="quote\nANY=Zq7Zq7Zq7\nLAST="one"', "Zq7Zq7Zq7"),
        ("DATABASE_URL=postgres://app:Zq7%40Zq7x@db/app", "Zq7@Zq7x"),
        ("DB_PASSWORD=Blue/Sky/2024", "Blue/Sky/2024"),
        ("DB_PW=Sunshine", "Sunshine"),
        ("DBPASS=x7#Q", "x7#Q"),
        ("CARD_PIN=482913", "482913"),
        ("PHRASE=correct horse battery staple", "correct horse battery staple"),
    ],
)
def test_a_value_is_masked_wherever_it_stands(tmp_path, content, secret):
    (tmp_path / ".env").write_text(content)
    masker = Masker({}, tmp_path)
    for text in (f"it said {secret} twice", json.dumps(f"it said {secret} twice")):
        assert masker.clean(text).strip('"') == f"it said {masker.clean(text).split()[2]} twice"
        assert MASK in masker.clean(text)


def test_plain_settings_are_left_alone(tmp_path):
    (project := tmp_path / "shop2024x").mkdir()
    values = ["development", "3000", "true", "http://localhost:3000/api", "us-east-1", "shop2024x", "${HOST}/v1"]
    lines = [f"SETTING_{number}={value}" for number, value in enumerate(values)]
    (project / ".env").write_text("\n".join([*lines, "DB_PASSWORD=password", "POSTGRES_PASSWORD=postgres"]))
    assert not masked(Masker({}, project), " ".join([*values, "password", "postgres"]))


def test_a_value_that_is_a_word_hides_no_secret_from_the_patterns(tmp_path):
    (tmp_path / ".env").write_text("API_KEY_HEADER=Authorization")
    assert "Zq7" not in Masker({}, tmp_path).clean("Authorization: Basic Zq7Zq7")


@pytest.mark.parametrize("name", [".env.production", ".envrc", "prod.env", ".dev.vars", "../.env", "api/.env"])
def test_a_file_that_appears_or_changes_counts_at_once_and_old_values_stay_masked(tmp_path, name):
    for folder in (".git", "app/api"):
        (tmp_path / folder).mkdir(parents=True)
    masker = Masker({}, tmp_path / "app")
    assert not masked(masker, f"{VALUE}1")
    for number in range(3):
        (tmp_path / "app" / name).write_text(f"ANY={VALUE}{number}")
        assert masked(masker, f"{VALUE}{number}")
    (tmp_path / "app" / name).unlink()
    assert masked(masker, f"{VALUE}0")


def test_a_file_deep_in_a_large_project_is_found_in_the_background(tmp_path):
    for number in range(2 * NEAR_FOLDERS):
        (tmp_path / f"{number}/config").mkdir(parents=True)
    (tmp_path / "7/config/.env").write_text(f"ANY={VALUE}")
    masker = Masker({}, tmp_path)
    wait_until(lambda: masked(masker, VALUE), "the value to be masked")


def test_what_only_has_the_name_of_an_env_file_does_no_harm(tmp_path):
    os.mkfifo(tmp_path / ".env")
    (tmp_path / ".env.d").mkdir()
    (tmp_path / ".env.bin").write_bytes(bytes(range(256)))
    (tmp_path / ".env.local").write_text(f"ANY={VALUE}")
    masker = Masker({}, tmp_path)
    masker.follow_file(".env")
    assert masked(masker, VALUE)


def test_a_value_that_a_summary_cuts_short_is_masked(tmp_path):
    (tmp_path / ".env").write_text(f"ANY={VALUE}")
    assert "Zq7" not in Masker({}, tmp_path).clean(one_line(f"refused {VALUE}", 20))


@pytest.mark.parametrize("encoding", ["utf-16", "utf-16-be"])
def test_a_file_that_powershell_wrote_is_masked_too(tmp_path, encoding):
    (tmp_path / ".env").write_text(f"ANY={VALUE}\r\n", encoding)
    assert masked(Masker({}, tmp_path), VALUE)


def test_a_file_above_the_repository_counts(tmp_path):
    (tmp_path / "worktrees/fix/.git").mkdir(parents=True)
    (tmp_path / ".env").write_text(f"ANY={VALUE}")
    assert masked(Masker({}, tmp_path / "worktrees/fix"), VALUE)


def test_the_ends_of_a_key_are_masked_where_its_middle_is_left_out(tmp_path):
    (tmp_path / ".env").write_text("ANY=Zq7Zq7Zq7Zq7abcdefYp8Yp8Yp8Yp8\nMODEL=claude-sonnet-4-20250514")
    masker, text = Masker({}, tmp_path), "assert 'Zq7Zq7Zq7Zq7...Yp8Yp8Yp8Yp8' == 'claude-sonnet-5'"
    assert ANY_MASK.sub("*", masker.clean(text)) == "assert '*...*' == 'claude-sonnet-5'"
    assert masker.secrets_in(text) == {"Zq7Zq7Zq7Zq7", "Yp8Yp8Yp8Yp8"}


def test_the_page_knows_a_deep_file_before_it_shows_anything(tmp_path, monkeypatch):
    for number in range(2 * NEAR_FOLDERS):
        (tmp_path / f"{number}/config").mkdir(parents=True)
    (tmp_path / "7/config/.env").write_text(f"ANY={VALUE}")
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(threading.Thread, "start", lambda _: None)
    assert masked(masker_for(os.getpid(), ()), VALUE)
