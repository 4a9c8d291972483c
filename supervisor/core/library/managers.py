"""How each package manager is told to install."""

from collections.abc import Mapping
from dataclasses import dataclass

from supervisor.core.library.packages import Ecosystem


@dataclass(frozen=True)
class Manager:
    """Subcommands are separated by commas, and options by spaces."""

    ecosystem: Ecosystem
    adds: str
    """Subcommands whose operands are packages."""
    syncs: str = ""
    """Subcommands that install what the project's manifests list. One that also adds does both."""
    valued: str = ""
    """Options that take a value, which is thus not a package."""
    lists: str = ""
    """Subcommands whose operands are requirements files."""
    naming: str = ""
    """Options whose value is the package, where there is no operand."""
    fetches_nothing: str = ""
    """Options with which the operands are local, or are not installed."""


PIP_OPTIONS = (
    "-r --requirement --requirements -c --constraint --constraints -t --target -i --index-url --extra-index-url -f "
    "--find-links --prefix --root --src --platform --python --python-version --implementation --abi --upgrade-strategy "
    "-C --config-settings --global-option --no-binary --only-binary --progress-bar --root-user-action --report --log "
    "--proxy --retries --timeout --default-timeout --exists-action --trusted-host --cert --client-cert --cache-dir "
    "--use-feature --use-deprecated --group --keyring-provider --resume-retries -e --editable "
    "--build-constraint"
)
UV_OPTIONS = (
    f"{PIP_OPTIONS} -p -P -m --upgrade-package --reinstall-package --refresh-package --optional --extra --package "
    "--project --directory --index --default-index --index-strategy --rev --tag --branch --marker --bounds --script "
    "--resolution --prerelease --exclude-newer --link-mode --override --overrides --python-platform --torch-backend "
    "--config-file --color --no-build-isolation-package --allow-insecure-host -b --build-constraints "
    "--exclude-newer-package --no-binary-package --no-build-package --config-setting --fork-strategy"
)
NODE_OPTIONS = (
    "--registry --prefix --cwd -C --dir --filter -F --tag --cache --cache-folder --store-dir --loglevel --reporter "
    "--omit --include --only --save-prefix --userconfig --before --cpu --os --network-timeout --fetch-timeout "
    "--fetch-retries --modules-folder --mode --install-strategy --location --backend --linker --maxsockets "
    "--python --arch --platform --libc --target --script-shell --package-import-method --node-linker --proxy "
    "--https-proxy --cafile --otp --scope --mutex --lockfile-dir --virtual-store-dir --allow-build"
)
NPM_INSTALL = "install,i,add,in,ins,inst,insta,instal,isnt,isntall,install-test,it"
PIP = Manager(Ecosystem.PYTHON, "install", valued=PIP_OPTIONS)
BUNDLER = Manager(
    Ecosystem.RUBY,
    "add",
    ",install,update,add",
    "-v --version -g --group -s --source -r --require --git --github --branch --ref --path --glob --gemfile -j --jobs "
    "--retry --without --with",
    fetches_nothing="--path",
)

MANAGERS: Mapping[str, Manager] = {
    "pip": PIP,
    "uv": Manager(Ecosystem.PYTHON, "add,pip install", "add,remove,sync,run", UV_OPTIONS, lists="pip sync"),
    "poetry": Manager(
        Ecosystem.PYTHON,
        "add",
        "add,install,sync,update",
        "-G --group -E --extras --optional --python --platform --source --markers -C --directory -P --project",
        naming="--optional",  # It takes a value only since Poetry 2.
    ),
    "pdm": Manager(
        Ecosystem.PYTHON, "add", "add,install,sync,update", "-G -dG --group -p --project -L --lockfile -k --skip --venv"
    ),
    "pipenv": Manager(Ecosystem.PYTHON, "install", "install,sync,update", f"{PIP_OPTIONS} --categories --index"),
    "rye": Manager(
        Ecosystem.PYTHON,
        "add",
        "add,sync",
        "--features --optional --git --url --path --tag --rev --branch",
        fetches_nothing="--path",
    ),
    "npm": Manager(
        Ecosystem.NODE, NPM_INSTALL, f"{NPM_INSTALL},ci,clean-install,update,up", f"{NODE_OPTIONS} -w --workspace"
    ),
    "pnpm": Manager(
        Ecosystem.NODE, "add,install,i", "add,install,i,update,up", NODE_OPTIONS, fetches_nothing="--workspace"
    ),
    "yarn": Manager(Ecosystem.NODE, "add,global add", ",add,install,upgrade,up", NODE_OPTIONS),
    "bun": Manager(Ecosystem.NODE, "add,a,install,i", "add,a,install,i,update", NODE_OPTIONS),
    "expo": Manager(Ecosystem.NODE, "install"),
    "cargo": Manager(
        Ecosystem.RUST,
        "add",
        "build,b,run,r,test,t,check,c,clippy,bench,doc,fetch,nextest",
        "-F --features --rename -p --package --manifest-path --path --git --branch --tag --rev --registry --target "
        "--color --config -Z -C",
        naming="--git",
        fetches_nothing="--path -n",
    ),
    "go": Manager(Ecosystem.GO, "get", "get,mod download,mod tidy,mod vendor,build,run,test", "-C -tags -modfile"),
    "gem": Manager(
        Ecosystem.RUBY,
        "install,i",
        valued="-v --version -i --install-dir -n --bindir -s --source --platform -P --trust-policy -g --file",
    ),
    "bundle": BUNDLER,
    "bundler": BUNDLER,
}
