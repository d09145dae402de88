# shellcheck shell=bash
# What the scripts in tools/ share: installing packages and configuring the build.

script=$(basename "$0")
root=$(realpath "$(dirname "${BASH_SOURCE[0]}")/../..")
build=$(realpath -m "${SINTER_BUILD_DIR:-$root/build}")
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

# In a package's name, | separates alternatives, best first.
# shellcheck disable=SC2034
{
  build_packages=(g++ cmake ninja-build libboost-dev nlohmann-json3-dev libcxxopts-dev libstb-dev zlib1g-dev
    libpcre2-dev)
  run_packages=(dataset-fashion-mnist)
  mpi_packages=(libopenmpi-dev openmpi-bin)
  # These take over the largest matrix products on the CPU.
  math_packages=('libdnnl3|libdnnl3.6|libdnnl2' 'libblis4-serial|libopenblas0-serial')
  test_packages=(doctest-dev libdlpack-dev libeigen3-dev pkgconf git "${mpi_packages[@]}")
  clang_packages=(clang-19 libclang-rt-19-dev)
}

say() { echo "$script: $*" >&2; }

die() {
  say "$@"
  exit 1
}

is_installed() {
  local name
  for name in ${1//|/ }; do
    dpkg-query --show --showformat='${db:Status-Status}\n' "$name" 2>/dev/null | grep -qx installed && return
  done
  return 1
}

first_available() {
  local name
  for name in ${1//|/ }; do
    if [[ $(LC_ALL=C apt-cache policy "$name") == *'Candidate: '[0-9]* ]]; then
      echo "$name"
      return
    fi
  done
  return 1
}

apt_get() {
  local sudo=()
  ((EUID == 0)) || sudo=(sudo)
  "${sudo[@]}" env DEBIAN_FRONTEND=noninteractive apt-get -qq -o DPkg::Lock::Timeout=120 "$@" >/dev/null
}

# usage: install_python_packages VENV REQUIREMENTS_FILE
install_python_packages() {
  ! cmp -s "$2" "$1/installed.txt" || return 0
  python3 -c 'import ensurepip' 2>/dev/null || install_missing python3-venv
  say "installing the packages of $2 in $1"
  python3 -m venv --clear "$1"
  "$1/bin/pip" install --quiet --disable-pip-version-check --no-compile --requirement "$2" ||
    die "pip could not install them; the reason is above."
  cp "$2" "$1/installed.txt"
}

# usage: install_missing PACKAGE... [--optional PACKAGE...]
install_missing() {
  if ! command -v apt-get >/dev/null; then
    say "this is not Debian or Ubuntu, so nothing is installed. Needed, by their Debian names: $*"
    return
  fi

  local package name required=() optional=() chosen=()
  local -n missing=required
  for package; do
    if [[ $package == --optional ]]; then
      local -n missing=optional
    elif ! is_installed "$package"; then
      missing+=("$package")
    fi
  done
  local all=("${required[@]}" "${optional[@]}")
  ((${#all[@]} > 0)) || return 0

  if ((EUID != 0)) && ! { command -v sudo >/dev/null && say "sudo is needed to install ${all[*]}" && sudo true; }; then
    ((${#required[@]} == 0)) || die "cannot install packages without root or sudo. Have these installed: ${all[*]}"
    say "going on without ${all[*]}, which only root can install"
    return
  fi

  apt_get update || say "apt-get update failed; trying the package lists as they are"
  for package in "${all[@]}"; do
    if name=$(first_available "$package"); then
      chosen+=("$name")
    elif [[ " ${optional[*]} " == *" $package "* ]]; then
      say "going on without $package, which apt does not offer"
    else
      die "apt does not offer $package. Check the network and apt's sources; Ubuntu needs the universe component."
    fi
  done
  ((${#chosen[@]} > 0)) || return 0
  say "installing ${chosen[*]}"
  apt_get install --yes --no-install-recommends "${chosen[@]}" || die "apt-get could not install them; the reason is above."
}

# Whether Clang 19 is there, with a standard library and the sanitizers' runtimes.
has_clang() {
  clang++-19 -fsanitize=address,undefined -xc++ - -o /dev/null <<<$'#include <new>\nint main() {}' &>/dev/null
}

# usage: configure [CMAKE_OPTION...]
# Unless CXX is set, a new build prefers Clang, which takes half the time.
configure() {
  local choices=()
  if [[ ! -e $build/CMakeCache.txt ]]; then
    if command -v ninja >/dev/null; then choices+=(-G Ninja); fi
    if [[ -z ${CXX-} ]] && has_clang; then choices+=(-DCMAKE_CXX_COMPILER=clang++-19); fi
  fi
  cmake -S "$root" -B "$build" "${choices[@]}" "$@" >/dev/null || die "CMake failed; the reason is above."
}

# usage: build_target TARGET
build_target() {
  say "building $1 in $build"
  cmake --build "$build" --parallel "$jobs" --target "$1" >&2 || die "the build failed; the reason is above."
}
