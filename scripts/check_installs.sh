#!/usr/bin/env bash
# Installs the last commit in each way that a user can, outside the checkout, and runs a model with each.
# The builds are not optimized, as only the packaging is in question.
set -euo pipefail
repository=$(cd "$(dirname "$0")/.." && pwd)
scratch=$(mktemp -d)
trap 'rm -rf "$scratch"' EXIT
cd "$scratch"
export CARGO_TARGET_DIR=$scratch/target MATURIN_PEP517_ARGS="--profile dev"

git clone --quiet "$repository" clone
git -C clone switch --quiet --force-create installed
cp clone/examples/{shapes.mlir,ring.npy} .
check() {
  echo "$1: $("$2" run shapes.mlir --input ring.npy | grep -F '[[')"
  [ "$("$2" run shapes.mlir --input ring.npy)" = "$(git/bin/tilery run shapes.mlir --input ring.npy)" ]
}

cargo install --quiet --debug --locked --root git --git "file://$scratch/clone" --branch installed tilery
check "cargo install --git" git/bin/tilery

python3 -m venv environment
environment/bin/pip install --quiet "git+file://$scratch/clone@installed"
check "pip install git+" environment/bin/tilery
environment/bin/python -c 'import numpy, tilery; assert tilery.compile("shapes.mlir")(numpy.load("ring.npy")).argmax() == 1'

# The packaged crates stand in for a registry.
(cd clone && cargo package --quiet --no-verify --workspace --exclude=tilery-{examples,fuzz,python})
mkdir crates
patches=()
for archive in target/package/*.crate; do
  tar -xf "$archive" -C crates
  folder=$(basename "$archive" .crate)
  [ "${folder%-*}" = tilery ] || patches+=(--config "patch.crates-io.${folder%-*}.path='$scratch/crates/$folder'")
done
cargo install --quiet --debug --root packaged --path crates/tilery-[0-9]* "${patches[@]}"
check "the packaged crates" packaged/bin/tilery
