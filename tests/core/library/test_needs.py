import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from supervisor.core.library.needs import needs_of


def names(command, declared=None):
    return [need.package.name for need in needs_of(command, declared or {})]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pip install flask", "flask"),
        (".venv/bin/pip3.12 -q install -U 'uvicorn[standard]>=0.3' a==1.* b~=2", "uvicorn a b"),
        ("python3 -I -m pip install --target lib -i https://example.test/simple a", "a"),
        ("python -mpip install a", "a"),
        ('"$PYTHON" -m pip install a', "a"),
        ("$PIP install a", "a"),
        ("$(which pip) install a", "a"),
        ("pip install a>=1.0 b 2>&1 | tail -3", "a b"),
        ("pip install \\\n  a \\\r\n  b", "a b"),
        ("pip install 'a @ https://example.test/a.zip' git+https://example.test/b.git#egg=b", "a b"),
        ("pip install -e git+https://example.test/c.git", "git+https://example.test/c.git"),
        ("uv add --group dev a; uv --directory api pip install -p 3.12 b", "a b"),
        ("uv run --with x python -m pip install a", "a"),
        ("poetry add -G dev a@^2 b==1 && pdm add -dG test c", "a b c"),
        ("pipenv install a; poetry add --optional b; poetry add -e c", "a b c"),
        ("npm i a --dry-run=false; npx expo install b; xvfb-run -a volta run npm i c", "a b c"),
        ("uv add --editable --group dev ../lib a", "a"),
        ("echo 'pip install $1' | bash -s a", "a"),
        ("npm i -D @types/node@^20 left-pad@1 old@npm:real@2", "@types/node left-pad real"),
        ("npm --prefix web install -w ui a", "a"),
        ("npm i -g a user/repo", "a user/repo"),
        ("pnpm --filter web add -w a", "a"),
        ("yarn workspace web add a; yarn global add b; bun add -d c", "a b c"),
        ("npx pnpm@9 add a", "a"),
        ("cargo +nightly add serde@1 -F derive tokio --features full", "serde tokio"),
        ("go get -u github.com/a/b/v2/...@v2.1.0", "github.com/a/b/v2"),
        ("gem install rails -v 7 rack:3 -- --with-dir /x; bundle add puma --group web", "rails rack puma"),
        ("cd api && (test -d x || pip install a) &", "a"),
        ("if ! python -c 'import a'; then pip install a; fi", "a"),
        ("sudo -u me -H env A=1 timeout -k 5 60 nice -n 3 pip install a", "a"),
        ("bash -lc 'sh -c \"pip install a\"'", "a"),
        ("bash -o pipefail -c 'pip install \"$1\"' _ a", "a"),
        ('bash -c "cd x\npip install a"', "a"),
        ("eval 'pip install a'", "a"),
        ("echo 'pip install a' | sh", "a"),
        ("bash <<'EOF'\npip install a\nEOF", "a"),
        ("cat <<EOF > notes; pip install a\nx\nEOF", "a"),
        ("time { pip install a; }; env -S 'pip install b'; su -c 'pip install c' me", "a b c"),
        ("python -u -W ignore -X dev -m pip install a; mise exec node@20 -- npm i b", "a b"),
        ("cat <<EOF | bash\npip install a\nEOF", "a"),
        ('echo "done: $(pip install a)"', "a"),
        ("out=`pip install a`", "a"),
        ("P='a b'; pip install $P", "a b"),
        ('export P=a V=1; pip install "$P==${V}" "b==$UNSET"', "a b"),
        ('P=(a b); P+=(c); pip install "${P[@]}"', "a b c"),
        ("if x; then P=a; else P=b; fi; pip install $P", "a b"),
        ('for p in a b; do pip install "$p"; done', "a b"),
        ("M='python -m pip'; $M install a", "a"),
        ("get() { pip install a; }; get", "a"),
        ("npm i @babel/{core,cli}", "@babel/core @babel/cli"),
        ("echo a b | xargs -n1 pip install", "a b"),
        ("pip install a; echo 'unclosed", "a"),
        ("echo a | pip install -r /dev/stdin", "a"),
        ("cd api && pip install -r - <<EOF\na\nEOF", "a"),
        ("deno add npm:a@4 jsr:@std/path@^1; deno install --dev npm:b", "a @std/path b"),
        ("composer require --dev a/b:^2 c/d '^1.0' ext-json; php composer.phar -d api require e/f", "a/b c/d e/f"),
        ("dotnet add package A.B -v 1.0; dotnet add Web.csproj package C; dotnet package add D@2", "A.B C D"),
        ('dart pub add a dev:b:^1.0; fvm flutter pub add c \'d:{"git":"https://example.test/d"}\'', "a b c d"),
        ("pixi add a=1.2 conda-forge::b 'c 2.*' -f test; pixi add --pypi 'd[x]>=1'", "a b c d"),
    ],
)
def test_an_install_is_found(command, expected):
    assert names(command) == expected.split()


@pytest.mark.parametrize(
    "command",
    [
        "echo 'pip install a'",
        "echo pip install a",
        'git commit -m "npm install a"',
        "grep -r 'cargo add a' . # pip install b",
        "cat > README.md <<'EOF'\npip install a\nEOF",
        "pip list; pip show a; pip uninstall a; pip download a; command -v pip",
        "pip install --dry-run a; npm install --help; yarn --version",
        "pip install -e '.[dev]' ./lib dist/a-1-py3-none-any.whl libs/b $HOME/c",
        "npm i ../ui file:lib a@workspace:*; cargo add a --path ../a; go get ./... x.org/a@none",
        "npm run install a; npm test; yarn build; cargo test add; bundle exec rake install a",
        "npx a; uvx a; pipx install a; uv tool install a; sudo apt-get install -y npm a; brew install go",
        "python tool.py -m pip install a",
        "docker run image pip install a; docker exec box pip install a; ssh box 'npm i a'",
        "deno install -g -n tool ./main.ts; deno install --entrypoint main.ts; composer show a/b",
        'dotnet add reference Lib.csproj; dart pub add \'ui:{"path":"../ui"}\'; flutter pub add a --sdk flutter',
        "pip install 'a @ file:///lib' 'b @ ../b' ~/c",
        "pip install -r requirements.txt",
        "pip freeze > requirements.txt && pip install -r requirements.txt",
        "pip install -e api -e $REPO $(ls dist/*.whl) -r requirements.lock",
        "npm install web/ packages/ui/core --audit false --arch x64; pnpm i --child-concurrency 1",
        "pnpm add @repo/ui --workspace; gem install -g Gemfile; cargo add -n a",
        "echo 'pip install a' > s.sh; bash -n s.sh",
        "echo 'pip install a' | bash notify.sh",
        "curl -s https://example.test/package.json | head; npm install",
        "cat package.json && npm install",
        "ruff check --config pyproject.toml && uv run pytest",
        "node -p \"require('./package.json').version\" && npm ci",
        "sed -n 1,5p Cargo.toml; cargo build",
        "npm install && echo a >> requirements.txt",
    ],
)
def test_no_install(command):
    assert names(command) == []


@pytest.mark.parametrize(
    "command",
    [
        "pip install $PKG",
        'npm i "$(cat list)"',
        "while read p; do pip install $p; done < list",
        "for p in $(cat list); do pip install $p; done",
        "cat list | xargs pip install",
        "pip install -r /tmp/other.txt",
        "pip install -r <(cat list)",
        "cd /elsewhere && pip install -r requirements.txt",
        "sed -i 's/^a/b/' requirements.txt && pip install -r requirements.txt",
        "npm pkg set dependencies.a=1 && npm install",
        "jq '.dependencies.a=\"1\"' package.json > t && mv t package.json && yarn",
        "python -c \"open('pyproject.toml','a').write(x)\" && uv sync",
        "perl -pi -e 's/a/b/' Gemfile; bundle install",
        "curl -sSLO https://example.test/package.json; npm install",
        "npm i;" * 101,
        "pip install " + "a|" * 20_000,
        "echo 'rand = \"0.8\"' >> Cargo.toml && cargo build",
        'get() { pip install "$@"; }; get a b',
        "pip install a; " + "x" * 10_000_000,
    ],
    ids=lambda command: command[:40],
)
def test_what_cannot_be_known_is_asked(command):
    assert [need.unknown for need in needs_of(command, {})] == [True]


@pytest.mark.parametrize(
    "command",
    [
        "echo a >> requirements.txt && pip install -r requirements.txt",
        "cd api && printf '%s\\n' 'a>=1' | tee -a requirements.txt; pip install -qr requirements.txt",
        "cat >> requirements.txt <<EOF && pip install -r requirements.txt\na\nEOF",
        "echo a > deps && uv pip sync deps",
        'cat > package.json <<EOF\n{"dependencies": {"a": "1"}}\nEOF\nnpm ci',
        "echo \"gem 'a'\" >> Gemfile; bundle",
    ],
)
def test_writing_a_manifest_and_installing_in_one_go(command):
    assert names(command) == ["a"]


@pytest.mark.parametrize(
    ("command", "expected"),
    [
        ("pip install -r requirements.txt", "a"),
        ("pip install -r /home/me/project/docs/requirements-docs.txt", "b"),
        ("pip install -e .", "c"),
        ("uv run pytest", "c"),
        ("poetry install", "c"),
        ("npm install", "d"),
        ("npm install e", "e d"),
        ("pip install e", "e"),
    ],
)
def test_an_install_from_a_manifest_needs_what_that_lists(command, expected):
    declared = {
        "requirements.txt": ["a"],
        "docs/requirements-docs.txt": ["b"],
        "pyproject.toml": ["c"],
        "web/package.json": ["d"],
    }
    assert names(command, declared) == expected.split()


@pytest.mark.parametrize(
    ("command", "manifest"),
    [
        ("deno install", "deno.jsonc"),
        ("composer install", "composer.json"),
        ("dotnet restore", "src/Web.csproj"),
        ("flutter pub get", "pubspec.yaml"),
        ("pixi run test", "pixi.toml"),
    ],
)
def test_each_manager_installs_from_its_own_manifest(command, manifest):
    assert names(command, {manifest: ["a"], "go.mod": ["x.org/b"]}) == ["a"]


@pytest.mark.parametrize(
    "options",
    [
        "--uploaded-prior-to 2025-01-31T10:00:00Z",
        "--uploaded-prior-to=P7D",
        "--no-install-package other",
        "--no-group docs --only-group lint --no-extra gpu",
        "--exclude-newer '3 days' --index-strategy first-index --cache-dir cache",
        "--an-option-of-tomorrow 2025-01-31",
        "--some-new-policy strict",
        "--no-cache-dir",
        "--no-index",
        "--all-packages",
        "--ignore-requires-python",
        "--a-switch-of-tomorrow",
    ],
)
@pytest.mark.parametrize("install", ["pip install", "uv add", "pnpm add"])
def test_an_options_value_is_no_package_and_a_switch_hides_none(install, options):
    assert names(f"{install} {options} a") == ["a"]


def test_a_scratch_file_is_not_the_projects_manifest_of_that_name():
    (need,) = needs_of("pip install -r /tmp/requirements.txt", {"requirements.txt": ["a"]})
    assert need.unknown


PIECES = "pip install npm -r a $X \" ' ( ) { } | && ; < > <<E E for in do done X= $( ` \\ bash -c xargs -I tee"


@settings(max_examples=300, deadline=None, database=None)
@given(
    st.lists(st.sampled_from([*PIECES.split(), "\n", " ", " ", "\0", "\ud800", "é"]), max_size=25),
    st.sampled_from(["", " "]),
)
def test_an_install_is_found_whatever_follows_it(pieces, gap):
    assert "first" in names("pip install first;\n" + gap.join(pieces))
