// Yawl is Kubernetes in one binary.
package main

import (
	"os"

	"github.com/yawl-dev/yawl/internal/cli"
)

func main() { os.Exit(cli.Main()) }
