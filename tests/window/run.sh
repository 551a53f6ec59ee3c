#!/bin/sh
# Usage: tests/window/run.sh ZIP BACKEND_PYTHON|set-up SCREENSHOT_FOLDER [FLOW...]
set -eu
BLENDER_USER_RESOURCES=$(mktemp -d)
export BLENDER_USER_RESOURCES
trap 'rm -rf "$BLENDER_USER_RESOURCES"' EXIT
xvfb-run --auto-servernum --server-args="-screen 0 1280x1100x24" \
    "${BLENDER:-blender}" -noaudio --window-geometry 0 0 1280 1100 --python "$(dirname "$0")/walk.py" -- "$@"
