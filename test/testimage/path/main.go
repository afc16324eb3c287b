// Path prints where the archive of the test image is, after building it if need be.
//
//	sudo yawl image import "$(go run ./test/testimage/path)"
package main

import (
	"fmt"
	"log"

	"github.com/yawl-dev/yawl/test/testimage"
)

func main() {
	path, err := testimage.Build()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(path)
}
