#!/usr/bin/env bash
# Fails if the working tree breaks the exported Go API of the last release.
set -euo pipefail
cd "$(dirname "$0")/.."

release=24efbd6743e89920fc613a42db4b253469b25fd6 # 0.1.0

if ! git cat-file -e "$release^{commit}" 2>/dev/null && ! git fetch --quiet --no-tags --depth=1 origin "$release"; then
  echo "The release's commit, $release, is not here and could not be fetched. Use a clone with its history." >&2
  exit 1
fi

old=$(mktemp -d)
trap 'rm -rf "$old"' EXIT
git archive "$release" | tar -x -C "$old"
# With today's versions of its dependencies, the release reuses what the build has compiled.
# Listing it adds back any that only the release needs.
cp go.mod go.sum "$old"
go -C "$old" list -mod=mod -deps ./... >/dev/null

go run ./hack/apidiff "$old" .
