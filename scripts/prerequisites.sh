# shellcheck shell=bash
# Sourced by the other scripts: installs what this machine lacks, and nothing that it has.

say() { printf '\n== %s\n' "$*" >&2; }
fail() { printf 'error: %s\n' "$*" >&2; exit 1; }
has() { command -v "$1" >/dev/null; }
as_root() { if [ "$(id -u)" = 0 ]; then "$@"; else sudo "$@"; fi; }

is_installed() {
  case $1 in
    postgres) has initdb || compgen -G '/usr/lib/postgresql/*/bin/initdb' >/dev/null ;;
    chromium) has chromium || has chromium-browser ;;
    pgbouncer) has pgbouncer || [ -x /usr/sbin/pgbouncer ] ;;
    # The tests' workers see only the system's own.
    pytest) [ -x /usr/bin/pytest ] ;;
    venv) /usr/bin/python3 -c 'import ensurepip' 2>/dev/null ;;
    # An older one writes no JUnit XML.
    node) has node && { [ "$(node -p 'process.versions.node.split(".")[0]')" -ge 18 ] || fail "the tests need Node 18.19 or later"; } ;;
    *) has "$1" ;;
  esac
}

# The packages of a program, for apt-get or for dnf.
packages() {
  case $2:$1 in
    apt-get:cc) echo gcc libc6-dev ;;
    apt-get:chromedriver) echo chromium-driver ;;
    apt-get:postgres) echo postgresql ;;
    apt-get:venv) echo python3-venv ;;
    dnf:cc) echo gcc ;;
    dnf:postgres) echo postgresql-server ;;
    dnf:shellcheck) echo ShellCheck ;;
    dnf:venv) echo python3 ;;
    *:bwrap) echo bubblewrap ;;
    *:curl) echo curl ca-certificates ;;
    *:node) echo nodejs ;;
    *:npm) echo nodejs npm ;;
    *:pytest) echo python3-pytest ;;
    *:systemd-analyze) echo systemd ;;
    *) echo "$1" ;;
  esac
}

need() {
  local program manager missing=() names=() more
  for program in "$@"; do is_installed "$program" || missing+=("$program"); done
  [ ${#missing[@]} -gt 0 ] || return 0
  if has apt-get; then manager=apt-get
  elif has dnf; then manager=dnf
  else fail "install these and run this again: ${missing[*]}"
  fi
  for program in "${missing[@]}"; do
    read -ra more <<<"$(packages "$program" "$manager")"
    names+=("${more[@]}")
  done
  [ "$(id -u)" = 0 ] || has sudo || fail "there is no sudo; as root, run \`$manager install ${names[*]}\`, and then this again"
  say "Installing ${names[*]}"
  if [ "$manager" = apt-get ] && [[ " ${names[*]} " = *" postgresql "* ]]; then
    echo "That package also starts a Postgres of its own on port 5432, which Longshore does not use." >&2
  fi
  if [ "$manager" = apt-get ]; then
    as_root apt-get update -qq
    as_root env DEBIAN_FRONTEND=noninteractive apt-get install -y -qq --no-install-recommends "${names[@]}"
  else
    as_root dnf install -y "${names[@]}"
  fi
}

need_rust() {
  local wanted found
  wanted=$(sed -n 's/^rust-version = "\(.*\)"/\1/p' Cargo.toml)
  PATH=$PATH:${CARGO_HOME:-$HOME/.cargo}/bin
  if ! has cargo; then
    need curl
    say "Installing Rust $wanted with rustup"
    curl --proto =https -fsS https://sh.rustup.rs | sh -s -- -y --default-toolchain "$wanted"
  fi
  found=$(rustc --version | cut -d ' ' -f 2)
  if ! printf '%s\n' "$wanted" "$found" | sort -CV; then
    has rustup || fail "Longshore needs Rust $wanted or later, and this is $found"
    rustup toolchain install "$wanted"
    export RUSTUP_TOOLCHAIN=$wanted
  fi
}

# Sets `target` to Cargo's folder, and `longshore` to a release build or to the binary that LONGSHORE_BINARY names.
# shellcheck disable=SC2034
build() {
  if [ -z "${LONGSHORE_BINARY:-}" ]; then
    say "Building Longshore; the first time takes several minutes"
    cargo build --locked --release --package longshore
  fi
  mkdir -p "${CARGO_TARGET_DIR:-target}"
  target=$(cd "${CARGO_TARGET_DIR:-target}" && pwd)
  longshore=$(realpath "${LONGSHORE_BINARY:-$target/release/longshore}")
}

sandbox_works() { bwrap --unshare-user --unshare-pid --ro-bind / / --proc /proc true 2>/dev/null; }
