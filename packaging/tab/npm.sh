# shellcheck shell=sh
# Sourced after setup.sh, in the top folder.

# npm_install FOLDER NPM-OPTION: installs what package.json pins, unless that folder has it.
npm_install() {
    command -v npm >/dev/null || install_packages nodejs npm
    ! cmp -s packaging/tab/package.json "$1/installed.json" || return 0
    echo "Fetching the pinned npm packages into $1" >&2
    mkdir -p "$1"
    cp packaging/tab/package.json "$1/"
    (cd "$1" && npm install "$2" --ignore-scripts --no-audit --no-fund --no-package-lock \
        --cache cache --loglevel=error >&2)
    cp packaging/tab/package.json "$1/installed.json"
}
