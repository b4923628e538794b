# Unpacks other systems' libraries into the toolbox, as sysroot/NAME. The system's own stay as they are.
# shellcheck shell=bash
# shellcheck source=scripts/toolbox/common.bash
source "$(dirname "${BASH_SOURCE[0]}")/common.bash"

# foreign_apt SUITE ARCH ARGUMENT...: apt-get on another Debian suite, with a state of its own.
foreign_apt() {
  local suite=$1 arch=$2 state=$TOOLBOX/apt/$1-$2 mirror
  shift 2
  local options=(-qq -o "APT::Architecture=$arch" -o "APT::Architectures=$arch"
    -o "Dir::Etc::SourceList=$state/sources.list" -o Dir::Etc::SourceParts=-
    -o "Dir::State=$state" -o "Dir::State::status=$state/status" -o "Dir::Cache=$state"
    -o Acquire::Languages=none -o "APT::Sandbox::User=$(id -un)")
  if [[ ! -e $state/.complete ]]; then
    # shellcheck disable=SC2016 # apt expands these.
    mirror=$(apt-get indextargets --no-release-info --format '$(REPO_URI)' | grep -m1 '/debian/$')
    mkdir -p "$state/lists/partial" "$state/archives/partial"
    : >"$state/status"
    echo "deb [signed-by=/usr/share/keyrings/debian-archive-keyring.gpg] $mirror $suite main" >"$state/sources.list"
    apt-get "${options[@]}" --error-on=any update
    touch "$state/.complete"
  fi
  apt-get "${options[@]}" "$@"
}

# debian_unpack FOLDER SUITE ARCH PACKAGE...
debian_unpack() {
  local root=$TOOLBOX/$1 suite=$2 arch=$3 package link
  shift 3
  local marker=$root/.unpacked-$1
  [[ -e $marker ]] && return
  mkdir -p "$root/usr/lib" "$root/usr/lib64" "$root/debs"
  ln -sfn usr/lib "$root/lib"
  ln -sfn usr/lib64 "$root/lib64"
  (cd "$root/debs" && foreign_apt "$suite" "$arch" download "$@")
  for package in "$root"/debs/*.deb; do
    dpkg-deb --fsys-tarfile "$package" | tar -x --keep-directory-symlink -C "$root"
  done
  rm -r "$root/debs"
  # An absolute link would lead to this system's file.
  while IFS= read -r -d '' link; do
    [[ $(readlink "$link") == "$root"/* ]] || ln -sfn "$root$(readlink "$link")" "$link"
  done < <(find "$root" -type l -lname '/*' -print0)
  touch "$marker"
}

# debian_sysroot SUITE ARCH: glibc, to link against and to run on.
debian_sysroot() {
  debian_unpack "sysroot/$1-$2" "$1" "$2" libc6 libc6-dev
  debian_unpack kernel-headers trixie amd64 linux-libc-dev
  if [[ $2 == i386 ]]; then
    debian_unpack gcc-i386 bookworm amd64 lib32gcc-12-dev lib32gcc-s1
  fi
}

# debian_python SUITE ARCH VERSION: adds CPython to that sysroot.
debian_python() {
  debian_unpack "sysroot/$1-$2" "$1" "$2" "python$3-minimal" "libpython$3-minimal" zlib1g libexpat1 libcrypt1
}

# conda_sysroot VERSION ARCH: the glibc of a Red Hat release, with its backports.
conda_sysroot() {
  local platform=linux-64 triplet=x86_64
  if [[ $2 == arm64 ]]; then
    platform=linux-aarch64 triplet=aarch64
  fi
  CONDA_OVERRIDE_GLIBC=$1 conda_env "conda/redhat-$1-$2" --platform "$platform" "sysroot_$platform=$1"
  mkdir -p "$TOOLBOX/sysroot"
  ln -sfn "$TOOLBOX/conda/redhat-$1-$2/$triplet-conda-linux-gnu/sysroot" "$TOOLBOX/sysroot/redhat-$1-$2"
}
