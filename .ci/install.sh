# Sourced by the checks that install something.

# as_root COMMAND...
as_root() {
    if ((EUID == 0)); then "$@"; else sudo "$@"; fi
}

# install_debian PACKAGE...
install_debian() {
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --yes --no-install-recommends "$@"
}

# make_venv FOLDER PIP_ARGUMENT... also puts the new environment first on PATH.
make_venv() {
    python3 -c 'import ensurepip' 2>/dev/null || install_debian python3-venv
    python3 -m venv "$1"
    export PATH=$1/bin:$PATH PIP_DISABLE_PIP_VERSION_CHECK=1
    pip install --quiet "${@:2}"
}
