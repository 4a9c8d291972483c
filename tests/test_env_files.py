import json
import os

import pytest

from supervisor.core.text import one_line
from supervisor.env_files import NEAR_FOLDERS
from supervisor.masking import MASK, Masker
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
