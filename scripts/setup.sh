# shellcheck shell=sh
# Set-up that the scripts share. Source it from the root of the checkout.

jobs=$(nproc)

die() {
    echo "$0: $*" >&2
    exit 1
}

as_root() {
    if [ "$(id -u)" = 0 ]; then
        "$@"
    elif command -v sudo >/dev/null; then
        sudo "$@"
    else
        die "there is no sudo; run this as root first: $*"
    fi
}

# need_packages NAME...: install those that are missing. Without apt, configure says what is.
need_packages() {
    command -v apt-get >/dev/null || return 0
    for package; do
        shift
        case $(dpkg-query --show --showformat='${db:Status-Abbrev}' "$package" 2>/dev/null) in
        *[ih]i*) ;;
        *) set -- "$@" "$package" ;;
        esac
    done
    [ $# -gt 0 ] || return 0
    echo "Installing $*"
    # One broken source fails the update, although the packages may be there to be had.
    as_root apt-get update -qq || true
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -qq --no-install-recommends "$@"
}

need_build_packages() {
    need_packages build-essential autoconf automake libtool pkg-config python3 \
        libopenmpi-dev openmpi-bin libhwloc-dev libyaml-dev check
}

# need_python_tools NAME REQUIREMENTS: set $venv to a virtual environment that has them.
need_python_tools() {
    venv=$PWD/build/venv-$1
    if ! cmp -s "$2" "$venv/requirements.txt"; then
        need_packages python3-venv
        python3 -m venv --clear "$venv"
        "$venv/bin/pip" install --quiet --disable-pip-version-check --requirement "$2"
        cp "$2" "$venv/requirements.txt"
    fi
}

# build [CONFIGURE-OPTION...]: build in a folder named after the options, and set $build to it.
build() {
    need_build_packages
    build=build/$(echo "${*:-default}" | sed 's/--\(enable-\)\?//g; s/[^A-Za-z0-9]/-/g')
    # automake allows no second build beside one in the source tree.
    if [ -f config.status ]; then
        [ $# = 0 ] || die "this checkout is configured in place; run make distclean first"
        build=.
    fi
    if [ ! -f configure ] || [ ! -f Makefile.in ]; then
        ./autogen.sh
    fi
    if [ ! -f "$build/Makefile" ]; then
        mkdir -p "$build"
        (cd "$build" && "$OLDPWD/configure" "$@")
    fi
    make_in_build all
}

make_in_build() {
    make --no-print-directory -C "$build" -j "$jobs" "$@"
}

# build_and_link [CONFIGURE-OPTION...]: build, and make ./shardsim that build's program.
build_and_link() {
    case " $* " in
    *" --help "* | *" -h "*)
        sed -n '2s/^# //p' "scripts/${0##*/}"
        echo "usage: $0 [CONFIGURE-OPTION...]"
        exit 0
        ;;
    esac
    # make searches the source tree too, and would take an old link for its own program.
    [ ! -L shardsim ] || rm shardsim
    build "$@"
    [ "$build" = . ] || ln -sf "$build/shardsim" shardsim
}
