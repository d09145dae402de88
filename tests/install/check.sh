#!/usr/bin/env bash
# usage: check.sh COMPILER [--header-only]
# Builds and runs the tour in a project outside the checkout, by each route that docs/install.md gives. It links
# the compiled runtime; --header-only builds it without that too, which takes much longer.
set -euo pipefail

here=$(dirname "$(realpath "${BASH_SOURCE[0]}")")
root=$(realpath "$here/../..")
export CXX=$1 CXXFLAGS='-Wall -Wextra -Wconversion -Werror'
tours=(tour)
[[ ${2-} != --header-only ]] || tours+=(tour-header-only)
for tool in git pkg-config; do
  command -v $tool >/dev/null || { echo "Skipped: $tool is not installed." && exit 77; }
done

scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export OBJECTS=${OBJECTS:-$scratch/objects}
mkdir -p "$OBJECTS"
cp -r "$here/project" .
cp "$root/tests/tour.cpp" project
unset CMAKE_BUILD_TYPE "${!GIT_@}"
without_mpi=-DCMAKE_DISABLE_FIND_PACKAGE_MPI=ON # Looking for it takes a second.

fail() {
  echo "$*" >&2
  exit 1
}

quietly() { "$@" >log 2>&1 || fail "$(cat log)"$'\n'"Failed: $*"; }

# usage: run_tour_by ROUTE CMAKE_OPTION...
run_tour_by() {
  local tour
  quietly cmake -S project -B "$1" -DROUTE="$1" -DCMAKE_CXX_COMPILER_LAUNCHER="bash;$here/compile_once.sh" "${@:2}"
  for tour in "${tours[@]}"; do
    quietly cmake --build "$1" --target "$tour"
    quietly "$1/$tour"
  done
  echo "The tour ran by $1."
}

# With the default options, on a machine that has only Boost.
quietly cmake -S "$root" -B sinter -DCMAKE_IGNORE_PATH='/usr/include;/usr/local/include' -DCMAKE_DISABLE_FIND_PACKAGE_doctest=ON \
  -DSINTER_HANA_INCLUDE="${SINTER_HANA_INCLUDE:-/usr/include}" $without_mpi
quietly cmake --install sinter --prefix installed
quietly cpack --config sinter/CPackConfig.cmake
[[ -z $(find sinter -name '*.cpp.o') ]] || fail "Installing or packaging compiled something."
[[ -z $(find installed -type l) ]] || fail "A link was installed."
! grep -rlF -e "$root/" -e "$scratch" installed || fail "These installed files name the place they came from."
tar -xf sinter-*.tar.gz --one-top-level=unpacked --strip-components=1
diff -r installed unpacked || fail "The tarball differs from what is installed."
rm -r sinter installed

# This route makes the objects that the others reuse, because only it shows warnings in Sinter's headers.
export PKG_CONFIG_PATH=$scratch/unpacked/share/pkgconfig
read -ra cflags <<<"$CXXFLAGS $(pkg-config --cflags 'sinter >= 0.1')"
read -ra libs <<<"$(pkg-config --libs sinter)"
compile() { quietly bash "$here/compile_once.sh" "$CXX" "${cflags[@]}" "$@"; }
compile -DSINTER_COMPILED -fPIC -fno-semantic-interposition -o runtime.o -c "$(pkg-config --variable=runtime sinter)"
compile -DSINTER_COMPILED -o tour.o -c project/tour.cpp
((${#tours[@]} == 1)) || compile -o tour-header-only.o -c project/tour.cpp
for tour in "${tours[@]}"; do
  objects=("$tour.o")
  [[ $tour != tour ]] || objects+=(runtime.o)
  quietly "$CXX" "${objects[@]}" "${libs[@]}" -o "$tour"
  quietly "./$tour"
done
echo "The tour ran by pkg-config."

run_tour_by add_subdirectory -DFROM="$root" -DBUILD_SHARED_LIBS=ON $without_mpi
quietly cmake --install add_subdirectory --prefix of-user
[[ ! -e of-user ]] || fail "Sinter added files to what the user's project installs."

# A repository with the working tree's files, committed or not.
quietly git init --bare --initial-branch=main repository
git=(git --git-dir=repository --work-tree="$root" -c user.name=test -c user.email=test@example.com -c commit.gpgsign=false)
quietly "${git[@]}" add "$root"/{CMakeLists.txt,cmake,include,ir,autodiff,jit,runtime}
quietly "${git[@]}" commit --no-verify --message=Sinter
run_tour_by FetchContent -DFROM="file://$scratch/repository" $without_mpi

run_tour_by find_package -DCMAKE_PREFIX_PATH="$scratch/unpacked"

quietly cmake --build find_package --target two-units
bash "$root/tests/distributed/mpirun.sh" 0 find_package/two-units
echo "Two translation units ran, beside CUDA's and Eigen's headers."
