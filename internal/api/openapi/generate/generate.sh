#!/bin/sh
# Writes definitions.zip. openapi-gen reads the markers in the types' comments and emits Go;
# pack.go runs that Go once, so that megabytes of it need not be compiled into yawl.
set -eu
work=generate/work
trap 'rm -rf $work' EXIT
go tool openapi-gen --output-dir $work --output-pkg work --output-file definitions.go --report-filename /dev/null \
	$(cat generate/packages.txt)
go run -gcflags='./generate/work=-N -l' generate/pack.go definitions.zip
