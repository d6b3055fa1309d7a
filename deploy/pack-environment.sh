#!/usr/bin/env bash
# Packs glove-spark and its libraries for `spark-submit --archives environment.tar.gz#environment`.
#
#     deploy/pack-environment.sh environment.tar.gz [more arguments for pip install]
#
# For an extra, add its library, such as tokenizers or 'numba-cuda[cu12]'.
#
# The archive links to its interpreter and does not hold it. So run this on a machine like the
# executors, with PYTHON naming an interpreter that they all have at the same path.
set -euo pipefail

archive=${1:?"Usage: $0 ARCHIVE.tar.gz [PIP ARGUMENTS]"}
shift
project=$(cd "$(dirname "$0")/.." && pwd)
folder=$(mktemp -d)
trap 'rm -rf "$folder"' EXIT
environment=$folder/environment

# Even from inside a virtual environment, link to the interpreter itself.
python=$("${PYTHON:-python3}" -c 'import os, sys; print(os.path.realpath(sys.executable))')
"$python" -m venv "$environment"
"$environment/bin/pip" install --quiet --no-deps "$project" "$@"
# The cluster brings its own PySpark.
"$environment/bin/python" -I - >"$folder/requirements.txt" <<'PYTHON'
from importlib.metadata import requires

for library in requires("glove-spark"):
    if not library.startswith("pyspark") and "extra ==" not in library:
        print(library)
PYTHON
"$environment/bin/pip" install --quiet --no-warn-conflicts -r "$folder/requirements.txt" "$@"

chmod -R a+rX "$environment"
tar -C "$environment" -cf - . | gzip --fast >"$folder/archive"
mv "$folder/archive" "$archive"
echo "Wrote $archive. Every executor needs $python."
