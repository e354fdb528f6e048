# shellcheck shell=sh
# Debian 12's i386 packages, and a build against them, with nothing installed and no architecture added to dpkg.
# It is Debian 12 on every host, since Debian 13 has no i386 kernel.
# Sourced after setup.sh, in the top folder.

# Checks the host, installs the build's tools, and takes the cache for this process.
i386_begin() {
    cache=$PWD/build-i386
    sysroot=$cache/sysroot
    libraries=$sysroot/lib/i386-linux-gnu:$sysroot/usr/lib/i386-linux-gnu
    if [ "$(uname -m)" != x86_64 ] || ! command -v apt-get >/dev/null; then
        echo "The i386 build needs an x86-64 machine with apt." >&2 && exit 1
    fi
    case $cache in
    *[[:space:]\'\"\\:,\;\$]*)
        echo "The i386 build needs a checkout whose path has no space, quote or any of \\ : , ; \$" >&2 && exit 1
        ;;
    esac
    install_packages gcc libc6-dev meson ninja-build pkg-config scdoc python3 debian-archive-keyring
    mkdir -p "$cache"
    exec 9>"$cache/lock"
    flock 9
}

# i386_run PROGRAM [ARGUMENT]...
i386_run() {
    "$sysroot/lib/ld-linux.so.2" --library-path "$libraries" "$@"
}

# i386_apt PROGRAM [ARGUMENT]...: runs apt-get or apt-cache on lists of our own.
i386_apt() {
    "$@" -c "$cache/apt/config"
}

i386_update() {
    mkdir -p "$cache/apt/lists/partial" "$cache/apt/archives/partial" "$cache/apt/none"
    : >"$cache/apt/status"
    mirror=${SHARNESS_DEBIAN_MIRROR:-http://deb.debian.org}
    signed='[signed-by=/usr/share/keyrings/debian-archive-keyring.gpg]'
    cat >"$cache/apt/sources.list" <<END
deb $signed $mirror/debian bookworm main
deb $signed $mirror/debian-security bookworm-security main
END
    # The system's settings still give the proxy, but its hooks would act on the system's own lists.
    cat >"$cache/apt/config" <<END
#clear APT::Update;
#clear APT::Architectures;
#clear APT::Default-Release;
APT { Architecture "i386"; Architectures { "i386"; }; Install-Recommends "false"; Sandbox::User "root"; };
Acquire::Languages "none";
Debug::NoLocking "true";
Dir { State "$cache/apt"; State::status "$cache/apt/status"; Cache "$cache/apt"; Cache::pkgcache "pkgcache.bin"; };
Dir::Etc { SourceList "$cache/apt/sources.list"; SourceParts "$cache/apt/none"; };
Dir::Etc { Preferences "$cache/apt/status"; PreferencesParts "$cache/apt/none"; };
END
    i386_apt apt-get update -qq --error-on=any >&2
}

# i386_unpack FOLDER PACKAGE...: unpacks just those packages, and keeps each one's control file in FOLDER/control.
i386_unpack() {
    unpacked=$1
    shift
    [ "$*" != "$(cat "$unpacked/complete" 2>/dev/null)" ] || return 0
    echo "Fetching Debian's i386 packages into $unpacked" >&2
    i386_update
    rm -rf "$unpacked"
    mkdir -p "$unpacked/control" "$unpacked/debs"
    # A kernel's own package has its version in its name.
    kernel=$(i386_apt apt-cache depends linux-image-686 | awk '/Depends: linux-image-/ { print $2; exit }')
    # shellcheck disable=SC2046 # a list of words
    (cd "$unpacked/debs" && i386_apt apt-get download -qq $(echo "$*" | sed "s/linux-image-686/$kernel/") >&2)
    for archive in "$unpacked"/debs/*.deb; do
        dpkg-deb -x "$archive" "$unpacked"
        dpkg-deb -f "$archive" >"$unpacked/control/$(dpkg-deb -f "$archive" Package)"
    done
    rm -rf "$unpacked/debs" "$unpacked/lib/modules"
    # An absolute link would lead to the host's own file.
    find "$unpacked" -type l -lname '/*' -exec sh -ec 'for link; do ln -sfnr "$0$(readlink "$link")" "$link"; done' \
        "$unpacked" {} +
    echo "$*" >"$unpacked/complete"
}

# i386_build [NINJA-TARGET]...: builds this source in $cache/build, with -Werror, against $cache/sysroot.
i386_build() {
    # shellcheck disable=SC2046 # a list of words
    i386_unpack "$sysroot" $(grep -v '^#' packaging/tab/sysroot.txt)
    if ! i386_run --version >/dev/null 2>&1; then
        echo "The build runs i386 programs, and this kernel does not." >&2 && exit 1
    fi
    launcher=$(! command -v ccache >/dev/null || echo "'ccache',")
    # The host's compiler, with the start files and libgcc of the sysroot. The build's own tools run as i386 too.
    cat >"$cache/cross.ini" <<END
[binaries]
c = [$launcher 'gcc', '-m32', '--sysroot=$sysroot', '-B$sysroot/usr/lib/gcc/i686-linux-gnu/12']
ar = 'ar'
strip = 'strip'
pkgconfig = 'pkg-config'
exe_wrapper = ['$sysroot/lib/ld-linux.so.2', '--library-path', '$libraries']
[built-in options]
c_link_args = ['-Wl,-rpath-link,$libraries']
[properties]
needs_exe_wrapper = true
sys_root = '$sysroot'
pkg_config_libdir = ['$sysroot/usr/lib/i386-linux-gnu/pkgconfig', '$sysroot/usr/share/pkgconfig']
[host_machine]
system = 'linux'
cpu_family = 'x86'
cpu = 'i686'
endian = 'little'
END
    echo "Building for i386 in $cache/build" >&2
    if ! { [ -f "$cache/build/build.ninja" ] ||
        meson setup "$cache/build" --cross-file "$cache/cross.ini" --prefix /usr \
            -Dtests=true -Dwerror=true -Ddebug=false; } \
        >"$cache/build.log" 2>&1 || ! ninja -C "$cache/build" "$@" >>"$cache/build.log" 2>&1; then
        tail -n 60 "$cache/build.log" >&2
        exit 1
    fi
}
