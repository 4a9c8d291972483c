"""Programs by what they are for. In these tables "git+log" stands for `git log`."""


def _names(text: str) -> frozenset[str]:
    return frozenset(name.replace("+", " ") for name in text.split())


SEARCHES = _names(
    "grep egrep fgrep zgrep rg ag ack find fd diff cmp test [ [[ which type pgrep lsof "
    "git+grep git+diff pip+show npm+ls"
)
VIEWERS = SEARCHES | _names(
    "cat bat nl sed head tail less more ls tree wc awk sort uniq cut tr jq yq stat file du df pwd echo printf od xxd "
    "hexdump strings column basename dirname realpath readlink date whoami printenv ps tee journalctl "
    "git+log git+show git+status git+blame git+branch git+ls-files git+ls-tree git+rev-parse git+remote git+reflog "
    "git+cat-file git+merge-base git+rev-list gh+view gh+list gh+diff gh+checks gh+status gh+watch gh+api gh+search "
    "docker+logs docker+ps kubectl+logs kubectl+get kubectl+describe pip+list pip+freeze npm+view logs zcat "
    "nvidia-smi free uptime"
)
LOG_VERBS = _names("logs logging")
WAITERS = _names("wait gh+watch kubectl+wait docker+wait")
INSTALLERS = _names("pip+install pip3+install uv+pip uv+add apt+install apt-get+install brew+install npm+install")
SCAFFOLDING = _names("cd pushd popd export set unset source . sleep wait for done fi } exit read local true : false")
FILE_CHANGERS = _names(
    "cp mv rm touch mkdir rmdir ln chmod patch apply_patch applypatch git+apply git+mv git+rm git+restore git+checkout"
)
FORMATTERS = _names("black isort rustfmt ruff+format go+fmt cargo+fmt")
FIXING_FLAGS = _names("--write --fix")
RESTORERS = _names("git+checkout git+restore")
HOUSEKEEPING = _names("git+checkout git+add git+config git+fetch git+switch kill pkill killall")
WITH_SUBCOMMANDS = _names(
    "git go cargo npm pnpm yarn bun deno make just mise task docker kubectl dotnet gradle gradlew mvn mvnw pip pip3 "
    "uv poetry bundle rails rake swift mix ruff apt apt-get brew terraform"
)
INTERPRETERS = _names("python node ruby perl bash sh zsh php tsx ts-node Rscript")
NOT_A_TRIAL = _names("--version --help --collect-only --co --list --dry-run")
NARROWING_FLAGS = ("--ignore", "--deselect", "--exclude", "--skip", "--filter=", "--grep=", "-run=", "-Dtest=")
PROCESS_LISTS = _names("ps pgrep lsof top")
POSTS = _names("gh+comment gh+create gh+review")
POST_FLAGS = _names("POST -XPOST -d --data --data-raw --json")
