#!/usr/bin/env bash
# Submits a job to a standalone or YARN cluster, with the archive from pack-environment.sh.
#
#     deploy/submit.sh MASTER ARCHIVE [options of spark-submit] jobs/run.py CORPUS --out FOLDER
#
# On YARN the driver runs in the cluster, from the archive, unless you add --deploy-mode client.
# Standalone cannot do that for Python. A driver that runs here uses the python3 on PATH (or
# PYTHON), which needs glove-spark installed.
set -euo pipefail

usage="Usage: $0 MASTER ARCHIVE [SPARK OPTIONS] JOB.py [ARGUMENTS]"
master=${1:?$usage} archive=${2:?$usage}
shift 2

if [[ $master == yarn && ! " $* " =~ \ --deploy-mode[\ =]client\  ]]; then
  driver=(--deploy-mode cluster)
else
  driver=(--conf "spark.pyspark.driver.python=${PYTHON:-python3}")
fi

exec spark-submit --master "$master" --archives "$archive#environment" "${driver[@]}" \
  --conf spark.pyspark.python=./environment/bin/python "$@"
