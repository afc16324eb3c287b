// Package startheap spares the package initializers of the program two collections, which would find little to free.
//
// Go initializes it early, since it imports next to nothing. After the first collection, memory.Pace decides.
package startheap

import (
	"os"
	"runtime/debug"
)

func init() {
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(400) // so the first is at 16 MiB
	}
}
