# shellcheck shell=bash disable=SC2154 # state.sh sets $state
# What scripts/demo and scripts/migrate share. Both run from the top of the checkout.

# Prints how the demo's servers run here: plain or compose.
demo_backend() {
  if [[ $OSTYPE == linux* ]] && installer >/dev/null; then
    echo plain
  elif scripts/compose version >/dev/null 2>&1; then
    echo compose
  else
    die "install micromamba, mamba or conda (on Linux), or Docker with Compose"
  fi
}

# Builds the binary, and sets $rowrelay to its path.
build() {
  local target
  have cargo || die "install Rust, for example with rustup"
  cargo build --profile demo --locked
  target=$(cargo metadata --no-deps --format-version 1 | sed 's/.*"target_directory":"\([^"]*\)".*/\1/')
  rowrelay=$target/demo/rowrelay
}

# Writes the hotel example, and sets $config to its path.
write_example() {
  config=$state/hotel.toml
  "$rowrelay" init --example hotel >"$config"
}

# Marks first, so that make down also clears up after a start that failed halfway.
compose_up() {
  touch "$state/run/compose"
  scripts/compose up --detach --wait "$@"
}
