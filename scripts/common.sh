# What the scripts share. Each step is skipped when there is
# nothing for it to do. Sourced, and leaves the shell in the repository's root.

cd "$(dirname "${BASH_SOURCE[0]}")/.."
build=$PWD/build-dev
venv=.venv
python=python3
jobs=${CMAKE_BUILD_PARALLEL_LEVEL:-$(nproc)}

step() { printf '\n== %s (%d s)\n' "$*" "$SECONDS"; }
fail() { printf '%s\n' "$@" >&2; exit 1; }

# Installs what the build needs, and the packages given.
install_system_packages() {
  local wanted=(g++ cmake ninja-build libabsl-dev libboost-graph-dev nlohmann-json3-dev
                libgtest-dev libgmock-dev python3-dev python3-venv "$@")
  if ! command -v apt-get >/dev/null; then
    echo "Not Debian or Ubuntu; assuming that the equivalents of these exist: ${wanted[*]}"
    return
  fi
  local missing=() as_root=() package
  for package in "${wanted[@]}"; do
    [[ $(dpkg-query -W -f '${db:Status-Status}' "$package" 2>/dev/null) == installed* ]] ||
      missing+=("$package")
  done
  ((${#missing[@]})) || return 0

  step "Installing ${missing[*]}"
  if ((EUID != 0)); then
    command -v sudo >/dev/null ||
      fail "There is no sudo. As root, run:" "  apt-get update && apt-get install ${missing[*]}"
    as_root=(sudo)
  fi
  # One unreachable source fails the update, though the others may suffice.
  "${as_root[@]}" apt-get update -qq || true
  "${as_root[@]}" env DEBIAN_FRONTEND=noninteractive \
    apt-get install -y -qq --no-install-recommends "${missing[@]}"
}

# Makes and activates the virtual environment $venv of the interpreter $python,
# with the given dependency groups of pyproject.toml.
prepare_venv() {
  # A copied or moved environment points at its old place.
  if [[ $(cat "$venv/made-in" 2>/dev/null) != "$PWD" ]] || ! "$venv/bin/python" -c '' 2>/dev/null; then
    "$python" -m venv --upgrade-deps "$venv" >/dev/null
    echo "$PWD" >"$venv/made-in"
  fi
  export PATH=$PWD/$venv/bin:$PATH
  unset PYTHONPATH
  local group
  for group in "$@"; do
    cmp -s pyproject.toml "$venv/has-$group" && continue
    step "Installing the '$group' Python packages into $venv"
    python -m pip install --quiet --group "$group"
    cp pyproject.toml "$venv/has-$group"
  done
}

build_targets() {
  step "Building"
  # -O1 builds much sooner than -O3, and generated code does not depend on it.
  cmake -S . -B "$build" -G Ninja --log-level=WARNING \
    -DCMAKE_BUILD_TYPE=None -DCMAKE_CXX_FLAGS=-O1 \
    -DCMAKE_CXX_COMPILER_LAUNCHER="$(command -v ccache)" \
    -DPython_EXECUTABLE="$PWD/.venv/bin/python" \
    -DMECHFUSE_BUILD_PYTHON=ON -DMECHFUSE_BUILD_TESTS=ON -DMECHFUSE_WERROR="${CI:-OFF}" &&
    cmake --build "$build" --parallel "$jobs" --target "$@"
}

# Installs the package from the tree that build_targets made.
install_package() {
  step "Installing mechfuse into .venv"
  python -m pip install --quiet --no-build-isolation --no-deps --force-reinstall \
    -Cbuild-dir="$build" -Ccmake.build-type=None .
}

# Prints the path of a Python, given as a version such as 3.12 or as a command.
find_python() {
  local candidates=("$1") candidate
  if [[ $1 == 3.* ]]; then
    candidates=("python$1" "${PYENV_ROOT:-$HOME/.pyenv}/versions/$1".*/bin/python)
    ! command -v pyenv >/dev/null || candidates+=("$(pyenv root)/versions/$1".*/bin/python)
  fi
  for candidate in "${candidates[@]}"; do
    "$candidate" -c 'import sys; assert sys.version_info >= (3, 10); print(sys.executable)' \
      2>/dev/null && return
  done
  fail "Found no Python '$1' of release 3.10 or later. Install one with its headers (from your" \
    "distribution, pyenv or conda-forge), and give its path if it is not on the PATH."
}

# Builds a Release wheel for $python, and leaves its path in $wheel. All Pythons
# share one build tree, so a second one compiles only the bindings again.
build_wheel() {
  build=$PWD/build-release/cmake
  venv=build-release/$("$python" -c 'import sys; print(sys.implementation.cache_tag)')
  prepare_venv wheel
  step "Building a Release wheel for $python"
  rm -rf "$venv/built" "$venv/repaired"
  CMAKE_BUILD_PARALLEL_LEVEL=$jobs python -m pip wheel --quiet --no-build-isolation --no-deps \
    -Cbuild-dir="$build" --wheel-dir "$venv/built" .
  auditwheel repair --wheel-dir "$venv/repaired" "$venv"/built/*.whl
  wheel=$(echo "$venv"/repaired/*.whl)
}
